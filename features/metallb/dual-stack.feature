@metallb @ipv6
Feature: Source ranges under MetalLB, on a Service of both families

  No balancer filters, so kube-proxy does, each family by itself. A family that the list has nothing of is open to all.

  Background:
    Given this topology:
      """
      provider: metallb
      cluster: {ipFamily: dual}
      ingress:
        kind: direct
        service: {ipFamilyPolicy: RequireDualStack, loadBalancerSourceRanges: [192.0.2.0/24]}
      """
    And I apply:
      """
      apiVersion: metallb.io/v1beta1
      kind: IPAddressPool
      metadata: {name: edge, namespace: metallb-system}
      spec: {addresses: ["${lab.layer2Pool}", "${lab.layer2PoolIPv6}"]}
      ---
      apiVersion: metallb.io/v1beta1
      kind: L2Advertisement
      metadata: {name: edge, namespace: metallb-system}
      """
    And the load balancer is announced in layer 2 by 1 node

  @outage
  Scenario: A client that is not listed gets in over IPv6
    When an outside client requests "http://shop/" over IPv4
    Then the request fails with a timeout
    When an outside client requests "http://shop/" over IPv6
    Then the response status is 200
    And lblab check reports the warning "ignored-value"
    And lblab explain reports the warning "ignored-value"

  @cure
  Scenario: With a range of each family it does not
    Given the topology has the settings:
      | ingress.service.loadBalancerSourceRanges | [192.0.2.0/24, "2001:db8:ffff::/48"] |
    When an outside client requests "http://shop/" over IPv4
    Then the request fails with a timeout
    When an outside client requests "http://shop/" over IPv6
    Then the request fails with a timeout
    And lblab check reports no error
    And lblab explain does not report "ignored-value"
