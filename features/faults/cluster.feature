Feature: Faults in the lab, and their undoing

  Scenario Outline: A node that is <fault> is taken out, and comes back
    Given the "digitalocean/plain" topology
    And the load balancer has 2 healthy backends
    When the node "worker2" is <fault>
    Then the load balancer finds the backend "worker2" down with /no answer|route to host/
    And the load balancer has 1 healthy backend
    When the node "worker2" is <undone>
    Then the load balancer has 2 healthy backends
    When an outside client requests "http://shop/"
    Then the response status is 200

    Examples:
      | fault   | undone      |
      | cut off | reconnected |
      | stopped | started     |

  Scenario: An issuance waits for Pebble, and goes on when it is back
    Given the "digitalocean/traefik" topology
    And Pebble is stopped
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is held up by /Issuer http01: Ready=False.*connection refused/
    When Pebble is restored
    Then the certificate for "shop" is issued

  Scenario: A pass-through balancer resets and black-holes flows
    Given the "azure/plain" topology
    And the load balancer has 2 healthy backends
    When the load balancer resets connections
    And an outside client requests "http://shop/"
    Then the request fails with a refused connection
    When the load balancer black-holes connections
    And an outside client requests "http://shop/"
    Then the request fails with a timeout
    When the load balancer is healed
    And an outside client requests "http://shop/"
    Then the response status is 200

  Scenario: With no pod behind an HTTP balancer it answers 503
    Given the "hetzner/plain" topology
    And the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/protocol | http |
    And the load balancer has 2 healthy backends
    When I scale the Deployment "echo" to 0
    And an outside client requests "http://shop/"
    Then the response status is 503
    And the load balancer finds every backend down with "refused"
    When I scale the Deployment "echo" to 1
    And an outside client requests "http://shop/"
    Then the response body has "x-forwarded-for: ${lab.outsideClient}"
