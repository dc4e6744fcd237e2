provider: digitalocean
cloud: {speed: 10}
ingress:
  kind: nginx
  config:
    use-proxy-protocol: "true"
  service:
    annotations:
      service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
      service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
      service.beta.kubernetes.io/do-loadbalancer-hostname: lb.example.test
