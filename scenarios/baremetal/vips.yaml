# Nothing serves port 80 on the API VIP, and the ingress runs on a node that cannot hold it.
provider: baremetal
baremetal:
  apiNodes: [control-plane, worker]
  ingressNodes: [worker2]
ingress:
  kind: traefik
