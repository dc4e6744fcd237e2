# Traefik alone, with no PROXY.
provider: hetzner
cloud: {speed: 20}
ingress:
  kind: traefik
  service:
    annotations:
      load-balancer.hetzner.cloud/location: nbg1
