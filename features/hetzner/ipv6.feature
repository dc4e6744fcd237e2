@ipv6
Feature: Hetzner takes IPv6, and reaches the nodes over IPv4

  The cluster needs no IPv6 for that. The client's address travels in the PROXY header.
  Source: https://github.com/cilium/cilium/issues/42950

  Background:
    Given the "hetzner/proxy-protocol" topology

  @HZ-5
  Scenario Outline: The header names the IPv6 client (PROXY <version>)
    Given the topology has the settings:
      | cluster.ipFamily          | ipv4      |
      | cloud.assume.proxyVersion | <version> |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the Service "ingress" has /^2001:db8:/ at ".status.loadBalancer.ingress[1].ip"
    And an outside client gets "shop" over HTTPS over IPv6 and is seen with its own address
    And the response body has "client: ${lab.outsideClientIPv6}"
    And the request went through the load balancer
    And the load balancer sends PROXY <version> on its connections
    And an outside client gets "shop" over HTTPS over IPv4 and is seen with its own address
    And lblab check reports no error

    Examples:
      | version |
      | v1      |
      | v2      |

  Scenario: A name has an AAAA record only while the Service asks for IPv6
    Given the echo application is served as "shop"
    When an outside client asks "${lab.publicDns}" for the AAAA records of "shop"
    Then the response body has /^code: No Error\nrecords: 0$/
    And the Service "ingress" has nothing at ".status.loadBalancer.ingress[1]"
    When the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/ipv6-disabled | false |
    And an outside client requests "http://shop/" over IPv6
    Then the client is seen with its own address
    When the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/ipv6-disabled | true |
    And an outside client requests "http://shop/" over IPv6
    Then the request fails with no DNS answer
