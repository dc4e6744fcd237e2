# A Gateway under traffic policy Local, behind a balancer that passes packets through.
provider: azure
cloud: {speed: 10}
ingress: {kind: own, name: edge, gateway: {name: edge}}
manifests: [manifests/common.yaml, manifests/default-certificate.json, manifests/azure-gateway.yaml]
