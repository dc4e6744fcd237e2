Feature: The shop gets its certificate behind a PROXY protocol balancer

  Background:
    Given the "shop" topology

  Scenario: With the hostname annotation the certificate is issued
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And lblab check reports no error

  Scenario: Without it the self check never passes
    Given the ingress Service loses the annotation "service.beta.kubernetes.io/do-loadbalancer-hostname"
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    And the ingress logs "broken header"
    And the load balancer never saw the self check
