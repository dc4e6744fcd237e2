# nginx demands PROXY. A scenario adds the provider and its annotation.
cloud: {speed: 20}
ingress:
  kind: nginx
  config:
    use-proxy-protocol: "true"
