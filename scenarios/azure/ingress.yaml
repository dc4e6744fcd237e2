# nginx, behind a balancer that passes packets through.
provider: azure
cloud: {speed: 10}
ingress:
  kind: nginx
