Feature: route-without-its-gateway

  Scenario: The route's only parent is gone
    Given the "gateway/traefik" topology
    And I apply:
      """
      apiVersion: gateway.networking.k8s.io/v1
      kind: HTTPRoute
      metadata: {name: shop}
      spec:
        parentRefs: [{name: ingress}]
        hostnames: ["shop.${lab.domain}"]
        rules: [{backendRefs: [{name: echo, port: 80}]}]
      """
    And the HTTPRoute "shop" has the condition "Accepted"
    When I delete the Gateway "ingress"
    And an outside client requests "http://shop/"
    Then the response status is 404
    Given every wait gives up after 10s
    # fails with: does not exist
    Then the HTTPRoute "shop" has the condition "Accepted"
