# The name private-endpoint leads to the consumer's side of the Private Link service, which no outside client reaches.
provider: azure
cloud: {speed: 10}
machines:
  consumer: {runs: nothing}
ingress:
  kind: nginx
  config:
    use-proxy-protocol: "true"
  service:
    externalTrafficPolicy: Local
    annotations:
      service.beta.kubernetes.io/azure-load-balancer-internal: "true"
      service.beta.kubernetes.io/azure-pls-create: "true"
      service.beta.kubernetes.io/azure-pls-proxy-protocol: "true"
