# One speaker answers ARP for an address on the nodes' subnet.
provider: metallb
manifests: [../manifests/metallb-layer2.yaml]
ingress:
  kind: traefik
  replicas: 2
  service: {externalTrafficPolicy: Local}
