Feature: The shop's certificate

  Background:
    Given the "production" topology

  @cure
  Scenario: A visitor reaches the shop over HTTPS
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And an outside client gets "shop" over HTTPS and is seen with its own address

  @outage
  Scenario: Without the hostname annotation, the certificate is stuck
    Given the ingress Service loses the annotation "service.beta.kubernetes.io/do-loadbalancer-hostname"
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    And the ingress logs "broken header"
    And the load balancer never saw the self check
