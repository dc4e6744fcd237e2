Feature: condition-before-the-controller

  Scenario: The route's backend has just been deleted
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
    And the HTTPRoute "shop" has the condition "ResolvedRefs"
    When I delete the Service "echo"
    And every wait gives up after 10s
    # fails with: ResolvedRefs=False
    Then the HTTPRoute "shop" has the condition "ResolvedRefs"
