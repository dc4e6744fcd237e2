# A chart that brings its own ingress, host name and issuer.
provider: digitalocean
cloud: {speed: 10}
ingress: {kind: own, name: shop-edge, class: shop}
charts:
  - release: shop
    chart: ../charts/shop
    values:
      images: {nginx: "${lab.image.nginx}", traefik: "${lab.image.traefik}"}
