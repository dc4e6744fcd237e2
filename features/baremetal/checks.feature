Feature: A VIP follows keepalived's checks

  By itself keepalived knows only whether its peers are alive. A check script tells it about the node's ingress or API
  server.

  Background:
    Given the "baremetal/two-routers" topology

  Rule: The ingress leaves the holder

    @outage
    Scenario: With no check the ingress VIP stays on a node that has no ingress
      Given the ingress VIP is held by the node "worker"
      When the node "worker" is drained
      And an outside client requests "http://apps/healthz"
      Then the request fails with a refused connection
      And the ingress VIP is held by the node "worker"

    @cure
    Scenario: With a check of the ingress it moves, and comes back
      Given the topology has the settings:
        | baremetal.ingressVip.checks | [{script: "curl -sf http://${lab.ingressHealth}/healthz", timeoutSeconds: 5}] |
      And the ingress VIP is held by the node "worker"
      When the node "worker" is drained
      And an outside client requests "http://apps/healthz"
      Then the response status is 200
      And the ingress VIP is held by the node "worker2"
      When the node "worker" is uncordoned
      Then the ingress VIP is held by the node "worker"

  Rule: No API server answers on the node with the highest priority

    Background:
      Given the topology has the settings:
        | baremetal.apiVip.priorities | {control-plane: 40, worker: 50} |

    @outage
    Scenario: With no check that node holds the API VIP
      Then the API VIP is held by the node "worker"
      When an outside client requests "https://api:6443/readyz"
      Then the request fails with a refused connection

    @cure
    Scenario: With a check that outweighs the difference, the other does
      Given the topology has the settings:
        | baremetal.apiVip.checks | [{script: "curl -skf https://127.0.0.1:6443/readyz", weight: 20, timeoutSeconds: 5}] |
      Then the API VIP is held by the node "control-plane"
      When an outside client requests "https://api:6443/readyz"
      Then the response status is 200

  Rule: Two nodes that cannot hear each other

    @outage
    Scenario: With no check each takes the other for dead, and both hold the API VIP
      Given the API VIP is held by the node "control-plane"
      When the nodes "control-plane" and "worker" are parted
      Then the API VIP is held by 2 nodes
      When the nodes "control-plane" and "worker" are rejoined
      Then the API VIP is held by 1 node

    @cure
    Scenario: With a check that it reaches the cluster's API, the one that is cut off stands back
      Given the topology has the settings:
        | baremetal.apiVip.checks | [{script: "curl -skf -m 1 $(sed -n 's/.*server: //p' /etc/kubernetes/kubelet.conf)/readyz", timeoutSeconds: 5}] |
      And the API VIP is held by the node "control-plane"
      When the nodes "control-plane" and "worker" are parted
      Then the API VIP is held by the node "control-plane"
      When an outside client requests "https://api:6443/readyz"
      Then the response status is 200
