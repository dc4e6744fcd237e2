Feature: The PROXY hairpin on HAProxy Technologies' controller

  The controller demands a PROXY header from the ranges that it trusts. kube-proxy takes a pod's request for the
  balancer's address straight to the controller, so the request comes from such a range without the header.

  Background:
    Given the "haproxy" topology

  @outage
  Scenario: The self check bypasses the balancer and is dropped
    Given the echo application is served as "shop"
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /self check GET request.*(EOF|connection reset)/
    And the load balancer never saw the self check
    When a pod requests the challenge URL of "shop"
    Then the request fails with a closed connection
    And the request bypassed the load balancer
    When an outside client requests the challenge URL of "shop"
    Then the response status is 200
    And the request went through the load balancer
    # The manifests do not show that the ranges hold the pods. The running cluster does.
    And lblab check reports the warning "proxy-hairpin"
    And lblab explain reports the error "proxy-hairpin" for "shop" with "self check GET request"

  @cure
  Scenario: The hostname annotation keeps the self check on the balancer
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    And the echo application is served as "shop"
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And lblab check reports no error
    And lblab explain reports no error
