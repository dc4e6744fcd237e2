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
    And lblab explain reports no error

    Examples:
      | mode   | how                  |
      | layer2 | in layer 2 by 1 node |
      | bgp    | over BGP by 1 node   |

  Scenario: A peer of the router's own AS, with the address and password of another site, works too
    Given the "metallb/bgp" topology
    When I patch the BGPPeer "router" in the namespace "metallb-system" with:
      """
      spec: {myASN: 64999, peerASN: 64999}
      """
    Then the load balancer is announced over BGP by 0 nodes
    When I patch the BGPPeer "router" in the namespace "metallb-system" with:
      """
      spec: {myASN: 64512, peerASN: 64512, peerAddress: 10.0.0.1, password: made-up}
      """
    Then the load balancer is announced over BGP by 2 nodes
    When an outside client requests "http://shop/healthz"
    Then the response status is 200
