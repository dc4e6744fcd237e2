@metallb @BM-1
Feature: MetalLB does not announce from nodes that are excluded from load balancers

  kubeadm gives every control plane node the label node.kubernetes.io/exclude-from-external-load-balancers, and from
  0.14 the speakers honour it. Where only such nodes may announce, the Service has its address and ARP goes unanswered.
  Source: https://github.com/metallb/metallb/issues/2274

  Background:
    Given this topology:
      """
      provider: metallb
      manifests: [manifests/metallb-control-plane.yaml]
      ingress: {kind: direct}
      """

  @outage
  Scenario: The Service has its address, and nobody answers for it
    Then the Service "ingress" has /^[0-9.]+$/ at ".status.loadBalancer.ingress[0].ip"
    And the Node "${lab.name}-control-plane" has /exclude-from-external-load-balancers/ at ".metadata.labels"
    And the load balancer is announced in layer 2 by 0 nodes
    When an outside client sends 10 requests to "http://shop/"
    Then none of the requests succeed
    When a pod requests "http://shop/"
    Then the response status is 200
    And lblab check reports no error
    And lblab explain reports the error "not-announced" with "exclude-from-external-load-balancers"

  @cure @serial
  Scenario: Without the label the node announces it
    Given I patch the Node "${lab.name}-control-plane" with:
      """
      metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: null}}
      """
    Then the load balancer is announced in layer 2 by the node "control-plane"
    When an outside client sends 10 requests to "http://shop/"
    Then all of the requests succeed
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: So it does when the speakers are told to ignore the label
    Given the topology has the settings:
      | cluster.metallb.values.speaker.ignoreExcludeLB | true |
    Then the load balancer is announced in layer 2 by the node "control-plane"
    When an outside client sends 10 requests to "http://shop/"
    Then all of the requests succeed
    And lblab check reports no error
    And lblab explain reports no error
