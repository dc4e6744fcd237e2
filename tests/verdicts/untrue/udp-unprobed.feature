Feature: udp-unprobed

  # The Service has no pods, and Azure does not probe its port.
  Scenario: udp-unprobed
    Given this topology:
      """
      provider: azure
      cloud: {speed: 10}
      """
    And I apply:
      """
      apiVersion: v1
      kind: Service
      metadata: {name: dns}
      spec: {type: LoadBalancer, selector: {app: nothing}, ports: [{port: 53, protocol: UDP}]}
      """
    # fails with: probes none of them
    Then the "dns" load balancer has 2 healthy backends
