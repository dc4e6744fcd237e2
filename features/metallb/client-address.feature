@metallb
Feature: MetalLB draws packets to a node, and kube-proxy does the rest

  @outage
  Scenario Outline: Under traffic policy Cluster the client's address is lost (<mode>)
    Given the "metallb/<mode>" topology
    And the topology has the settings:
      | ingress.replicas                      | 1       |
      | ingress.service.externalTrafficPolicy | Cluster |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS and is seen with a node's address
    And the load balancer is announced <how>
    And lblab check reports no error

    Examples:
      | mode   | how                  |
      | layer2 | in layer 2 by 1 node |
      | bgp    | over BGP by 2 nodes  |

  @cure
  Scenario Outline: Under traffic policy Local it is kept, and only the pod's node announces (<mode>)
    Given the "metallb/<mode>" topology
    And the topology has the settings:
      | ingress.replicas                      | 1     |
      | ingress.service.externalTrafficPolicy | Local |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And the load balancer is announced <how>
    And lblab check reports no error

    Examples:
      | mode   | how                  |
      | layer2 | in layer 2 by 1 node |
      | bgp    | over BGP by 1 node   |
