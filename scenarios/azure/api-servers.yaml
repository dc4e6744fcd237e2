# Two Go servers on 6443, behind an internal and a public frontend that probe /readyz over HTTPS.
provider: azure
cloud: {speed: 10}
machines:
  a: {runs: https-server}
  b: {runs: https-server}
frontends:
  internal:
    ports: [6443]
    backends: [a, b]
    annotations:
      service.beta.kubernetes.io/azure-load-balancer-internal: "true"
      service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol: https
      service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path: /readyz
  public:
    ports: [6443]
    backends: [a, b]
    annotations:
      service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol: https
      service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path: /readyz
