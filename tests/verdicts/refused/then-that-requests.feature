Feature: then-that-requests

  Scenario: A request stands where an assertion should
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    Then the load balancer has 1 healthy backend
    When the load balancer resets connections
    # lint says: this step acts and asserts nothing
    Then an outside client requests "http://shop/"
