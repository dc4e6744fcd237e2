@HZ-4
Feature: The PROXY hairpin on Hetzner

  Before v1.21.0 the controller wrote a plain address into the status, which kube-proxy captures. Since then it adds
  ipMode Proxy. No source says which PROXY version the balancer sends, so each scenario runs with both.
  Source: https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/727

  Background:
    Given the "hetzner/proxy-protocol" topology

  @outage
  Scenario Outline: With the old controller the self check is dropped (PROXY <version>)
    Given the topology has the settings:
      | cloud.controller          | v1.20.0   |
      | cloud.assume.proxyVersion | <version> |
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    And the ingress logs "broken header"
    And the load balancer never saw the self check
    When an outside client requests the challenge URL of "shop"
    Then the response status is 200
    And the load balancer sends PROXY <version> on its connections
    And lblab check reports the error "proxy-hairpin"
    And lblab explain reports the error "proxy-hairpin"

    Examples:
      | version |
      | v1      |
      | v2      |

  @cure
  Scenario Outline: The hostname annotation cures the old controller (PROXY <version>)
    Given the topology has the settings:
      | cloud.controller          | v1.20.0   |
      | cloud.assume.proxyVersion | <version> |
    And the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/hostname | lb.example.test |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And lblab check reports no error
    And lblab explain reports no error

    Examples:
      | version |
      | v1      |
      | v2      |

  @cure @kubernetes>=1.30
  Scenario Outline: The current controller passes through ipMode Proxy (PROXY <version>)
    Given the topology has the settings:
      | cloud.assume.proxyVersion | <version> |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the Service "ingress" has "Proxy" at ".status.loadBalancer.ingress[0].ipMode"
    And the self check went through the load balancer
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And the load balancer sends PROXY <version> on its connections
    And lblab check reports no error
    And lblab explain reports no error

    Examples:
      | version |
      | v1      |
      | v2      |
