Feature: The ingress is ready for a PROXY header that never comes

  Traefik serves connections without the header too, so every request succeeds. Only the client's address is gone.

  Background:
    Given the "digitalocean/traefik" topology

  @outage
  Scenario: The application sees a node as every client
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol | false |
    And the echo application is served as "shop"
    When an outside client requests "http://shop/"
    Then the client is seen with a node's address
    And the load balancer sends no PROXY header on its connections
    And lblab check reports the warning "client-address-lost"
    And lblab explain reports the warning "client-address-lost"

  @cure
  Scenario: With the header it sees the client
    Given the echo application is served as "shop"
    When an outside client requests "http://shop/"
    Then the client is seen with its own address
    And the step 'lblab check reports the warning "client-address-lost"' fails with "no findings"
    And lblab check reports no error
    And lblab explain does not report "client-address-lost"
