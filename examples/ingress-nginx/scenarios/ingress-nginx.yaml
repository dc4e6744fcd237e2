# The real ingress-nginx chart. It needs the network, so it is not in the catalogue.
provider: digitalocean
cloud: {speed: 10}
ingress: {kind: own, name: ingress-nginx-controller, class: nginx}
charts:
  - release: ingress-nginx
    chart: ingress-nginx
    repository: https://kubernetes.github.io/ingress-nginx
    version: 4.13.0
    values:
      controller:
        admissionWebhooks: {enabled: false}
        config: {use-proxy-protocol: "true"}
        service:
          annotations:
            service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
            service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
