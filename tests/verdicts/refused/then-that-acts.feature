Feature: A change that reads like an assertion
  Scenario: The last two steps say something untrue, and pass by making it so
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    When an outside client requests "http://shop/"
    Then the response status is 200
    # lint says: this step acts and asserts nothing
    And the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/uses-proxyprotocol | true |
    And the load balancer resets connections
