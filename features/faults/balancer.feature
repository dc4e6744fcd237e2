Feature: Faults in a proxying balancer, on loopback

  Background:
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the load balancer has 1 healthy backend

  Scenario Outline: It <fault> connections until it is healed
    When the load balancer <fault> connections
    And an outside client requests "http://shop/"
    Then the request fails with <symptom>
    And the load balancer has ended a connection as fault
    When the load balancer is healed
    And an outside client requests "http://shop/"
    Then the response status is 200

    Examples:
      | fault       | symptom             |
      | resets      | a closed connection |
      | black-holes | a timeout           |

  Scenario: It adds latency
    When the load balancer delays connections by 300ms
    And an outside client requests "http://shop/"
    Then the response status is 200
    And the request takes at least 300ms

  Scenario: A backend whose probe fails gets no traffic until it passes again
    Given a backend "b" on loopback
    When the load balancer fails its probes of "a"
    Then the load balancer finds the backend "a" down with "made to fail"
    And the load balancer has 1 healthy backend
    When an outside client sends 6 requests to "http://shop/"
    Then all of the requests are answered with "backend: b"
    When the load balancer is healed
    Then the load balancer has 2 healthy backends
