@udp
Feature: Azure forwards datagrams

  A flow is the datagrams between one port of a client and one of the balancer. It keeps its backend until it has been
  silent for four minutes.

  Background:
    Given the "azure/udp" topology

  Scenario: Under traffic policy Local the probe picks the node, and the client's address is kept
    Given the topology has the settings:
      | ingress.service.externalTrafficPolicy | Local |
    Then the load balancer has 1 healthy backend
    When an outside client sends the datagram "hello" to "game" on port 5000
    Then the client is seen with its own address
    And the request went through the load balancer

  Scenario: Under traffic policy Cluster a UDP port has no probe, so failing probes stop only TCP
    When the load balancer fails its probes of "worker"
    And the load balancer fails its probes of "worker2"
    Then the load balancer has 0 healthy backends
    When an outside client sends the datagram "hello" to "game" on port 5000
    Then the client is seen with a node's address

  Scenario: A flow keeps its backend until it expires
    Given the topology has the settings:
      | ingress.service.externalTrafficPolicy | Local |
      | cloud.speed                           | 2     |
    And the load balancer has 1 healthy backend
    And an outside client keeps a flow open with the datagram "hello" to "game" on port 5000
    When the load balancer fails its probes of "worker"
    And the load balancer fails its probes of "worker2"
    Then the load balancer has 0 healthy backends
    And a request on the open connection succeeds
    When the topology has the settings:
      | cloud.speed | 60 |
    Then a request on the open connection succeeds
    When the open connection hears nothing for 12s
    Then a request on the open connection fails with a timeout

  @ipv6
  Scenario: Datagrams pass in both families
    Given the topology has the settings:
      | cluster.ipFamily                      | dual             |
      | ingress.service.ipFamilyPolicy        | RequireDualStack |
      | ingress.service.externalTrafficPolicy | Local            |
    When an outside client sends the datagram "hello" to "game" on port 5000 over IPv6
    Then the response body has "client: ${lab.outsideClientIPv6}"
    When an outside client sends the datagram "hello" to "game" on port 5000 over IPv4
    Then the response body has "client: ${lab.outsideClient}"
