apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: public
  annotations: {helm.sh/hook: post-install}
spec:
  acme:
    server: https://acme.example.test/directory
    privateKeySecretRef: {name: account}
    solvers: [{http01: {ingress: {ingressClassName: absent}}}]
