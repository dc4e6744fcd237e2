Feature: nothing-at-misspelt-path

  # The Service has an address. The path has loadbalancer for loadBalancer, which no Service can have.
  Scenario: nothing-at-misspelt-path
    Given the "hetzner/plain" topology
    And the Service "ingress" has /^203/ at ".status.loadBalancer.ingress[0].ip"
    # fails with: there is no field `loadbalancer`; did you mean `loadBalancer`?
    Then the Service "ingress" has nothing at ".status.loadbalancer.ingress[0].ip"
