provider: azure
cloud: {speed: 10}
ingress:
  kind: nginx
