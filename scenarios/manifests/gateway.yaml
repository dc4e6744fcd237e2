# A user's Gateway, from whose annotation cert-manager makes the Certificate.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: letsencrypt}
spec:
  acme:
    server: https://acme-v02.api.letsencrypt.org/directory
    privateKeySecretRef: {name: letsencrypt-account}
    solvers:
      - http01:
          gatewayHTTPRoute:
            parentRefs: [{kind: Gateway, name: store, sectionName: http}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: store
  annotations: {cert-manager.io/issuer: letsencrypt}
spec:
  gatewayClassName: lblab
  listeners:
    - {name: http, protocol: HTTP, port: 80, hostname: store.example.com}
    - name: https
      protocol: HTTPS
      port: 443
      hostname: store.example.com
      tls: {certificateRefs: [{name: store-tls}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: store}
spec:
  parentRefs: [{name: store, sectionName: https}]
  rules:
    - backendRefs: [{name: echo, port: 80}]
