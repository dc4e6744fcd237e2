# The ingress runs on both workers, and the first is preferred for its VIP.
provider: baremetal
baremetal:
  apiNodes: [control-plane, worker]
  ingressNodes: [worker, worker2]
ingress:
  kind: traefik
