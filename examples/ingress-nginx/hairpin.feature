Feature: The PROXY hairpin with the real ingress-nginx chart

  Background:
    Given the "ingress-nginx" topology

  Scenario: The self check is dropped
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    And the ingress logs "broken header"
    And the load balancer never saw the self check
    And lblab check reports the error "proxy-hairpin"

  Scenario: The hostname annotation cures it
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And lblab check reports no error
