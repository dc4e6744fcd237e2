# No ingress between the balancer and the echo application.
provider: azure
cloud: {speed: 10}
ingress:
  kind: direct
