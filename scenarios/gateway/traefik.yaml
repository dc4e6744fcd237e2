# Traefik serving a Gateway named ingress, on Hetzner with no PROXY.
provider: hetzner
cloud: {speed: 20}
ingress:
  kind: traefik
  gateway: {}
  service:
    annotations:
      load-balancer.hetzner.cloud/location: nbg1
