# The lab's own API server, behind a frontend that probes /readyz over HTTPS.
provider: azure
cloud: {speed: 10}
frontends:
  api:
    ports: [6443]
    backends: [control-plane]
    annotations:
      service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol: https
      service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path: /readyz
