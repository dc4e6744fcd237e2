# An Ingress with a redirect to HTTPS, behind a proxy that sends the PROXY header and has a host name.
provider: digitalocean
cloud: {speed: 10}
ingress: {kind: own, name: edge}
manifests: [manifests/common.yaml, manifests/default-certificate.json, manifests/digitalocean-ingress.yaml]
