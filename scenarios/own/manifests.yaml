# lblab's ingress under the class that the manifests ask for.
provider: hetzner
cloud: {speed: 20}
ingress: {kind: traefik, class: blog}
manifests: [../manifests/blog.yaml]
