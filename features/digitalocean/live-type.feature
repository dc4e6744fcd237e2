Feature: A live balancer keeps its type

  The controller overwrites the type annotation with the type that the balancer has. Only a new balancer gets another.

  Background:
    Given the "digitalocean/proxy-protocol" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-type | REGIONAL_NETWORK |
    And the echo application is served as "shop"
    And the load balancer has 2 healthy backends
    And lblab check reports the error "proxy-unsupported"

  @outage
  Scenario: An edit of the type is undone, and still no header is sent
    When the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-type | REGIONAL |
    Then the Service "ingress" has "REGIONAL_NETWORK" at ".metadata.annotations['service.beta.kubernetes.io/do-loadbalancer-type']"
    When an outside client requests "http://shop/"
    Then the request fails with a closed connection
    And the ingress logs /broken header.*while reading PROXY protocol/
    And the load balancer sends no PROXY header on its connections
    And lblab check reports the error "proxy-hairpin"
    And lblab explain reports the error "proxy-unsupported"

  @cure
  Scenario: A Service that is made anew gets the type that it asks for
    When I delete the Service "ingress"
    And the Service "ingress" does not exist
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-type | REGIONAL |
    And an outside client requests "http://shop/"
    Then the client is seen with its own address
    And the load balancer sends PROXY v1 on its connections
    And lblab check reports the error "proxy-hairpin"
    And lblab explain does not report "proxy-unsupported"
