# A DNS server behind a load balancer, on UDP and TCP. It passes queries on to the lab's public DNS.
apiVersion: v1
kind: ConfigMap
metadata: {name: names}
data:
  nginx.conf: |
    include /etc/nginx/modules-enabled/*.conf;
    daemon off;
    master_process off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events { worker_connections 1024; }
    stream {
      server { listen 53; proxy_pass ${lab.publicDns}:53; }
      server { listen 53 udp; proxy_responses 1; proxy_pass ${lab.publicDns}:53; }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: names}
spec:
  selector: {matchLabels: {app: names}}
  template:
    metadata: {labels: {app: names}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: nginx
          image: ${lab.image.nginx}
          command: [nginx, -c, /etc/names/nginx.conf]
          volumeMounts: [{name: config, mountPath: /etc/names}]
      volumes: [{name: config, configMap: {name: names}}]
---
apiVersion: v1
kind: Service
metadata: {name: names}
spec:
  type: LoadBalancer
  selector: {app: names}
  ports:
    - {name: tcp, port: 53}
    - {name: udp, port: 53, protocol: UDP}
