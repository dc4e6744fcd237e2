# A small cluster for `lblab check`, with only the fields that matter. It has one mistake: the load balancer sends a
# PROXY header, and the ConfigMap of ingress-nginx lacks `use-proxy-protocol: "true"`.
apiVersion: v1
kind: Service
metadata:
  name: ingress-nginx
  namespace: ingress
  annotations:
    service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
    service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
    service.beta.kubernetes.io/do-loadbalancer-hostname: lb.example.com
spec:
  type: LoadBalancer
  selector: {app: ingress-nginx}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: https, port: 443, targetPort: https}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ingress-nginx, namespace: ingress}
data: {}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress-nginx, namespace: ingress}
spec:
  selector:
    matchLabels: {app: ingress-nginx}
  template:
    metadata:
      labels: {app: ingress-nginx}
    spec:
      containers:
        - name: controller
          image: registry.k8s.io/ingress-nginx/controller:v1.13.0
          args: [/nginx-ingress-controller, --configmap=ingress/ingress-nginx]
          ports:
            - {name: http, containerPort: 80}
            - {name: https, containerPort: 443}
