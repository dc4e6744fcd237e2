# A lab of its own, with private ranges that Traefik trusts, and with certificates that last 45 s.
provider: hetzner
cloud: {speed: 20}
cluster:
  nodeSubnet: 10.21.0.0/24
  podSubnet: 10.42.0.0/16
  acmeLifetimeSeconds: 45
ingress:
  kind: traefik
  trustedIPs: [10.0.0.0/8]
  service:
    annotations:
      load-balancer.hetzner.cloud/location: nbg1
      load-balancer.hetzner.cloud/uses-proxyprotocol: "true"
