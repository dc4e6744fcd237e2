# Traefik with both families, behind a balancer that passes packets through.
provider: azure
cloud: {speed: 10}
cluster: {ipFamily: dual}
ingress:
  kind: traefik
  service: {ipFamilyPolicy: RequireDualStack}
