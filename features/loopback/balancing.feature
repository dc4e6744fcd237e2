Feature: Choosing a backend, on loopback

  Background:
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And a backend "b" on loopback

  Scenario: Round robin takes turns, whatever is open
    Given the load balancer has 2 healthy backends
    And an outside client keeps a connection to "http://shop/" open
    When an outside client sends 2 requests to "http://shop/" one at a time
    Then some of the requests are answered with "backend: a"
    And some of the requests are answered with "backend: b"
    And none of the requests are seen with the client's own address

  Scenario: Least connections avoids the busy backend
    Given the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/algorithm-type | least_connections |
    And the load balancer fails its probes of "b"
    And the load balancer has 1 healthy backend
    And an outside client keeps a connection to "http://shop/" open
    And the load balancer is healed
    And the load balancer has 2 healthy backends
    When an outside client sends 1 requests to "http://shop/"
    Then all of the requests are answered with "backend: b"
