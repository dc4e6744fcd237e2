@metallb
Feature: MetalLB's failover

  In layer 2 the speakers notice that one of them is gone, and another answers for its addresses. Over BGP the router
  drops a silent node's route after the hold time. Connections fail until then.

  @outage
  Scenario Outline: An advertisement that selects one node has nowhere to go (<mode>)
    Given the "metallb/<mode>" topology
    And I patch the <advertisement> "edge" in the namespace "metallb-system" with:
      """
      spec: {nodeSelectors: [{matchLabels: {lblab.test/node: worker}}]}
      """
    And the load balancer is announced <how> by the node "worker"
    And an outside client starts steady traffic to "http://shop/healthz"
    When a node that announces the load balancer is cut off
    Then some steady requests fail with "a timeout"
    And the load balancer is announced <how> by 0 nodes
    When an outside client sends 10 requests to "http://shop/healthz"
    Then none of the requests succeed
    And lblab check reports no error
    And lblab explain reports the error "not-announced" with "no node that is ready"

    Examples:
      | mode   | advertisement    | how        |
      | layer2 | L2Advertisement  | in layer 2 |
      | bgp    | BGPAdvertisement | over BGP   |

  @cure
  Scenario Outline: With both nodes selected, steady traffic recovers (<mode>)
    Given the "metallb/<mode>" topology
    And the load balancer is announced <how> by <before>
    And an outside client starts steady traffic to "http://shop/healthz"
    When a node that announces the load balancer is cut off
    Then the steady traffic recovers
    And the load balancer is announced <how> by 1 node
    And no steady request has failed
    And lblab check reports no error
    And lblab explain reports no error

    Examples:
      | mode   | how        | before  |
      | layer2 | in layer 2 | 1 node  |
      | bgp    | over BGP   | 2 nodes |

  Scenario: A speaker that is cut off goes on claiming the address, and nobody hears it
    Given the "metallb/layer2" topology
    And the topology has the settings:
      | cluster.metallb.values.speaker.gratuitousARPInterval | 1 |
    And the load balancer is announced in layer 2 by 1 node
    And an outside client starts steady traffic to "http://shop/healthz"
    When a node that announces the load balancer is cut off
    Then the steady traffic recovers
    And the load balancer is announced in layer 2 by 1 node
    And no steady request has failed
