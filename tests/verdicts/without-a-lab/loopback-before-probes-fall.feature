Feature: loopback-before-probes-fall

  # Every probe fails from now on, so the balancer stops serving for good three probes later.
  Scenario: loopback-before-probes-fall
    Given the "hetzner/plain" topology
    And the topology has the settings:
      | cloud.speed | 9 |
    And a backend "a" on loopback
    And every wait gives up after 60s
    And an outside client starts steady traffic to "http://shop/"
    When the load balancer fails its probes of "a"
    # fails with: a closed connection
    Then no steady request has failed
