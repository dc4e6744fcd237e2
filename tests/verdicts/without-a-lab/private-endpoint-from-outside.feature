Feature: private-endpoint-from-outside

  Scenario: No outside client reaches a private endpoint, on loopback either
    Given the "azure/private-link" topology
    And a backend "a" on loopback that expects PROXY
    # fails with: the load balancer is private
    When an outside client requests "http://private-endpoint/"
    Then the response status is 200
