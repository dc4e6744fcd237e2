# Traefik as a Helm release in its own namespace, with two replicas under traffic policy Local.
provider: digitalocean
cloud: {speed: 3}
ingress: {kind: own, name: edge, namespace: edge, class: edge}
charts:
  - release: edge
    namespace: edge
    chart: ../charts/edge
    values:
      image:
        registry: ${lab.image.traefik.registry}
        repository: ${lab.image.traefik.repository}
        tag: ${lab.image.traefik.tag}
      # It outlasts the five probes that bring a node back.
      minReadySeconds: 7
      service:
        externalTrafficPolicy: Local
        annotations:
          service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
