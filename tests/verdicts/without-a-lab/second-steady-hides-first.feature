Feature: second-steady-hides-first

  # Every request of the first stream fails. Starting a second, straight to the backend, has silently ended it.
  Scenario: second-steady-hides-first
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And an outside client starts steady traffic to "http://shop/"
    And an outside client starts steady traffic to "http://a/"
    When the load balancer resets connections
    And an outside client requests "http://shop/"
    And the request fails with a closed connection
    # fails with: a closed connection
    Then no steady request has failed
