# Two ingresses. cert-manager's solver uses the first.
provider: hetzner
cloud: {speed: 20}
ingress: {kind: traefik, class: public}
otherIngresses:
  - {kind: traefik, name: private, class: private}
