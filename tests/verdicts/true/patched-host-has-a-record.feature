Feature: patched-host-has-a-record

  Scenario: A host that a patch brings has a record
    Given the "hetzner/traefik" topology
    And I apply:
      """
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: shop, annotations: {}}
      spec:
        ingressClassName: lblab
        rules: [{host: "shop.example.com", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: echo, port: {number: 80}}}}]}}]
      """
    When I patch the Ingress "shop" with:
      """
      - {op: replace, path: /spec/rules/0/host, value: www.example.com}
      """
    And an outside client requests "http://www.example.com/"
    Then the request succeeds
