# No Kubernetes: one server behind a balancer that sends PROXY. nginx holds port 8080 for the health check.
provider: digitalocean
cloud: {speed: 10}
machines:
  web:
    runs: nginx
    servers: |
      server { listen 8080 proxy_protocol; return 200; }
frontends:
  public:
    ports: [80, 8080]
    backends: [web]
    annotations:
      service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
      service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
      service.beta.kubernetes.io/do-loadbalancer-override-health-check: ""
      service.beta.kubernetes.io/do-loadbalancer-healthcheck-port: "8080"
