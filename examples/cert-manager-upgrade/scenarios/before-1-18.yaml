provider: hetzner
cloud: {speed: 10}
cluster:
  certManager: {version: v1.17.4}
ingress:
  kind: traefik
