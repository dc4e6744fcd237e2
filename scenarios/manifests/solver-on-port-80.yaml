# An issuer whose solver asks for Traefik's entry point web, and a Certificate from it.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: acme}
spec:
  acme:
    server: ${lab.acmeServer}
    privateKeySecretRef: {name: acme-account}
    solvers:
      - http01:
          ingress:
            ingressClassName: lblab
            serviceType: ClusterIP
            ingressTemplate:
              metadata:
                annotations: {traefik.ingress.kubernetes.io/router.entrypoints: web}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop}
spec:
  secretName: shop-tls
  dnsNames: ["shop.${lab.domain}"]
  issuerRef: {name: acme}
  privateKey: {algorithm: ECDSA}
