Feature: never-appears-same-kind

  # A Gateway named edge has existed, in a second API group, as with Istio.
  Scenario: never-appears-same-kind
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: gateways.mesh.example.test}
      spec:
        group: mesh.example.test
        scope: Namespaced
        names: {kind: Gateway, plural: gateways}
        versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      """
    When I apply:
      """
      {apiVersion: mesh.example.test/v1, kind: Gateway, metadata: {name: edge}}
      """
    And I apply:
      """
      {apiVersion: mesh.example.test/v1, kind: Gateway, metadata: {name: twin}}
      ---
      apiVersion: gateway.networking.k8s.io/v1
      kind: Gateway
      metadata: {name: twin}
      spec: {gatewayClassName: lblab, listeners: [{name: web, port: 80, protocol: HTTP}]}
      """
    Then the Gateway.gateway.networking.k8s.io "edge" has never existed for 1s
    And the Gateway "edge" has "mesh.example.test/v1" at ".apiVersion"
    And the step 'the Gateway "edge" does not exist' fails with "it exists" after a wait of 1s
    And the step 'I delete the Gateway "twin"' fails with "Gateway.gateway.networking.k8s.io or Gateway.mesh.example.test"
    When I delete the Gateway.mesh.example.test "edge"
    # fails with: it appeared, as edge
    Then the Gateway "edge" never appears
