Feature: The cloud controller follows a Service

  Background:
    Given the "digitalocean/plain" topology

  @outage
  Scenario: A value that the provider refuses leaves the Service pending
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol | no |
    Then the Service "ingress" has an event with /Warning SyncLoadBalancerFailed.*enable-proxy-protocol.*[`"]no[`"]/
    And the Service "ingress" has nothing at ".status.loadBalancer.ingress"
    And the load balancer does not exist
    And lblab check reports the error "rejected-value"
    And lblab explain reports the error "rejected-value"

  @cure
  Scenario: A value that it reads gives a balancer, which follows edits and goes with the Service
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol | false |
    Then the Service "ingress" has an event with "Normal EnsuredLoadBalancer"
    And the Service "ingress" has /^203\.0\.113\./ at ".status.loadBalancer.ingress[0].ip"
    And the load balancer has 2 healthy backends
    And lblab check reports no error
    And lblab explain reports no error
    When I patch the Service "ingress" with:
      """
      spec: {externalTrafficPolicy: Local}
      """
    Then the load balancer has 1 healthy backend
    When an outside client requests "http://shop/"
    Then the client is seen with the balancer's address
    When I delete the Service "ingress"
    Then the Service "ingress" does not exist
    And the load balancer does not exist
    When an outside client requests "http://shop/"
    Then the request fails with no DNS answer

  Scenario: An annotation that lblab does not simulate raises a warning that names it
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-enable-backend-keepalive | true |
    Then the Service "ingress" has an event with /Warning NotSimulated.*enable-backend-keepalive/
    And lblab check reports the warning "not-simulated"
