Feature: route-under-an-unserved-gateway

  Scenario: No controller serves the route's only parent any more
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
    When I patch the Gateway "ingress" with:
      """
      spec: {gatewayClassName: nobody}
      """
    And an outside client requests "http://shop/"
    Then the response status is 404
    Given every wait gives up after 10s
    # fails with: no controller has taken up its parent
    Then the HTTPRoute "shop" has the condition "Accepted"
