apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}-edge}
  ports:
    - {port: 8080}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: letsencrypt}
spec:
  acme:
    server: {{ quote .Values.acmeServer }}
    privateKeySecretRef: {name: letsencrypt-account}
    solvers:
      - http01:
          ingress: {class: shop}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  annotations:
    kubernetes.io/ingress.class: shop
    cert-manager.io/issuer: letsencrypt
spec:
  tls:
    - {hosts: [{{ quote .Values.host }}], secretName: {{ .Release.Name }}-tls}
  rules:
    - host: {{ quote .Values.host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ .Release.Name }}, port: {number: 8080}}}}
