# The proxying type, with no ingress between it and the echo application.
provider: digitalocean
cloud: {speed: 10}
ingress:
  kind: direct
  service:
    annotations:
      service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
