# A Gateway, behind a proxy that sends the PROXY header.
provider: scaleway
cloud: {speed: 20}
ingress: {kind: own, name: edge, gateway: {name: edge}}
manifests: [manifests/common.yaml, manifests/default-certificate.json, manifests/scaleway-gateway.yaml]
