# The speakers announce routes to the lab's router.
provider: metallb
manifests: [../manifests/metallb-bgp.yaml]
ingress:
  kind: traefik
  replicas: 2
  service: {externalTrafficPolicy: Local}
