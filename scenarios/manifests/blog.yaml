# An example of a user's manifests: a real host name, a ClusterIssuer for Let's Encrypt, and a second namespace.
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: letsencrypt}
spec:
  acme:
    server: https://acme-v02.api.letsencrypt.org/directory
    privateKeySecretRef: {name: letsencrypt-account}
    solvers:
      - http01:
          ingress: {ingressClassName: blog}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
  namespace: default
  annotations: {cert-manager.io/cluster-issuer: letsencrypt}
spec:
  ingressClassName: blog
  tls:
    - {hosts: [blog.example.com], secretName: blog-tls}
  rules:
    - host: blog.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: echo, port: {number: 80}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: blog-admin}
data: {title: Grüße}
