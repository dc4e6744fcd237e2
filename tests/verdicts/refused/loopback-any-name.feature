Feature: loopback-any-name

  # On loopback there is one balancer, whatever the step calls it.
  Scenario: loopback-any-name
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    # lint says: nothing before this step makes a load balancer "nosuch"
    Then the "nosuch" load balancer has 1 healthy backend
