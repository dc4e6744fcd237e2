# Adds the PROXY header that in-cluster clients lack, as the hairpin-proxy project does.
apiVersion: v1
kind: ConfigMap
metadata: {name: hairpin-proxy}
data:
  haproxy.cfg: |
    global
      maxconn 200
      nbthread 1
    defaults
      mode tcp
      timeout connect 5s
      timeout client 30s
      timeout server 30s
    listen http
      bind :8080
      server ingress "${INGRESS_SERVICE_HOST}:80" send-proxy
    listen https
      bind :8443
      server ingress "${INGRESS_SERVICE_HOST}:443" send-proxy
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hairpin-proxy}
spec:
  selector:
    matchLabels: {app: hairpin-proxy}
  template:
    metadata:
      labels: {app: hairpin-proxy}
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - {name: config, configMap: {name: hairpin-proxy}}
      containers:
        - name: haproxy
          image: ${lab.image.haproxy}
          command: [haproxy, -db, -f, /config/haproxy.cfg]
          volumeMounts:
            - {name: config, mountPath: /config}
---
apiVersion: v1
kind: Service
metadata: {name: hairpin-proxy}
spec:
  selector: {app: hairpin-proxy}
  ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: https, port: 443, targetPort: 8443}
