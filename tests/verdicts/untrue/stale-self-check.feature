Feature: stale-self-check

  # Only the first certificate's self check went through the balancer. That of blog takes the hairpin, as the step
  # before shows.
  Scenario: stale-self-check
    Given the "digitalocean/proxy-protocol" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    And I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued
    When the ingress Service loses the annotation "service.beta.kubernetes.io/do-loadbalancer-hostname"
    And I request a certificate for "blog" over HTTP-01
    And the Challenge for "blog" is stuck with /EOF|reset/
    And every wait gives up after 3s
    # fails with: it has no record of one since the last change
    Then the self check went through the load balancer
