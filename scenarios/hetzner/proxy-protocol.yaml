# The balancer sends PROXY, and nginx demands it.
provider: hetzner
cloud: {speed: 20}
ingress:
  kind: nginx
  config:
    use-proxy-protocol: "true"
  service:
    annotations:
      load-balancer.hetzner.cloud/location: nbg1
      load-balancer.hetzner.cloud/uses-proxyprotocol: "true"
