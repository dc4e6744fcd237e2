image: docker.io/haproxytech/kubernetes-ingress:1.11.12
replicas: 2
ingressClass: haproxy
# The controller's ConfigMap. `proxy-protocol` lists the ranges from which it demands a PROXY header, between commas.
config:
  maxconn: 2000
  nbthread: 1
  ssl-redirect-port: 443
# How often the controller writes HAProxy's configuration. Its own default is 5s.
syncPeriod: 1s
# How long a pod goes on serving after it is told to stop.
preStopSeconds: 5
# How long a new pod has to load its routes before it can be ready.
readinessDelaySeconds: 5
service:
  annotations: {}
  externalTrafficPolicy: Cluster
