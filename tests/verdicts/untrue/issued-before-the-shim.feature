Feature: issued-before-the-shim

  Scenario: An annotation now names an issuer that does not exist
    Given the "hetzner/traefik" topology
    And a self-signed issuer "self"
    And I apply:
      """
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: shop, annotations: {cert-manager.io/issuer: self}}
      spec:
        ingressClassName: lblab
        tls: [{hosts: ["shop.${lab.domain}"], secretName: shop-tls}]
        rules: [{host: "shop.${lab.domain}", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: echo, port: {number: 80}}}}]}}]
      """
    And the certificate for "shop" is issued
    When I patch the Ingress "shop" with:
      """
      metadata: {annotations: {cert-manager.io/issuer: missing}}
      """
    And every wait gives up after 10s
    # fails with: the certificate for "shop" is issued
    Then the certificate for "shop" is issued
