Feature: steady-before-probes-fall

  # The edit points the probes at a closed port. Three probes later every backend is down, and every request fails.
  Scenario: steady-before-probes-fall
    Given the "hetzner/plain" topology
    # has the note: the load balancers' timers ran up to 4 times faster than the provider's
    And the topology has the settings:
      | cloud.speed | 4 |
    And the load balancer has 2 healthy backends
    And an outside client starts steady traffic to "http://shop/"
    When the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/health-check-port | 31999 |
    # fails with: a closed connection
    Then no steady request has failed
