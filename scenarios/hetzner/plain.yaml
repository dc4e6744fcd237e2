# No PROXY, and no ingress between the balancer and the echo application.
provider: hetzner
cloud: {speed: 60}
ingress:
  kind: direct
  service:
    annotations:
      load-balancer.hetzner.cloud/location: nbg1
