Feature: through-with-no-backend

  # The balancer has no backend, and closes the connection itself. Nothing went through.
  Scenario: through-with-no-backend
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the load balancer fails its probes of "a"
    And the load balancer has 0 healthy backends
    When an outside client requests "http://shop/"
    # fails with: (no-backend)
    Then the request went through the load balancer
