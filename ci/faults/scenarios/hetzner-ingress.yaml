# An Ingress, behind a proxy that sends the PROXY header.
provider: hetzner
cloud: {speed: 20}
ingress: {kind: own, name: edge}
manifests: [manifests/common.yaml, manifests/default-certificate.json, manifests/hetzner-ingress.yaml]
