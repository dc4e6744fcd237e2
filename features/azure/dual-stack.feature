@ipv6
Feature: Azure forwards packets of both families

  A Service of both families gets a frontend, probes and security rules for each.

  Background:
    Given the "azure/dual-stack" topology

  Scenario Outline: The client's address is kept in both, with floating IP <floating>
    Given the topology has the settings:
      | ingress.service.externalTrafficPolicy | Local |
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip | <disabled> |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the load balancer has 1 healthy backend
    And an outside client gets "shop" over HTTPS over IPv6 and is seen with its own address
    And the request went through the load balancer
    And an outside client gets "shop" over HTTPS over IPv4 and is seen with its own address
    When a pod requests "https://shop/" over IPv6
    Then the response status is 200
    And the request bypassed the load balancer

    Examples:
      | floating | disabled |
      | on       | false    |
      | off      | true     |

  Rule: A source range speaks for its own family alone

    Background:
      Given the echo application is served as "shop"

    @outage
    Scenario: With an IPv4 range alone, IPv6 clients are locked out
      Given the topology has the settings:
        | ingress.service.loadBalancerSourceRanges | ["${lab.outsideClient}/32"] |
      When an outside client requests "http://shop/" over IPv4
      Then the response status is 200
      When an outside client requests "http://shop/" over IPv6
      Then the request fails with a timeout
      And the load balancer has 2 healthy backends
      And lblab check reports the warning "locked-out"
      And lblab explain reports the warning "locked-out"

    @cure
    Scenario: With a range of each family, both get in
      Given the topology has the settings:
        | ingress.service.loadBalancerSourceRanges | ["${lab.outsideClient}/32", "${lab.outsideClientIPv6}/128"] |
      When an outside client requests "http://shop/" over IPv4
      Then the response status is 200
      When an outside client requests "http://shop/" over IPv6
      Then the response status is 200
      And the client is seen with a node's address
      And lblab check reports no error
      And lblab explain does not report "locked-out"
