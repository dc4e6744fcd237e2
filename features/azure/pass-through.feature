Feature: Azure forwards packets

  Background:
    Given the "azure/plain" topology

  Scenario Outline: The client's address is kept, with floating IP <floating>
    Given the topology has the settings:
      | ingress.service.externalTrafficPolicy | Local |
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip | <disabled> |
    Then the load balancer has 1 healthy backend
    When an outside client requests "http://shop/"
    Then the client is seen with its own address
    And the request went through the load balancer

    Examples:
      | floating | disabled |
      | on       | false    |
      | off      | true     |

  Scenario: With every backend down new flows get no answer, and open ones go on
    Given the load balancer has 2 healthy backends
    And the topology has the settings:
      | cloud.speed | 2 |
    And an outside client keeps a connection to "http://shop/" open
    When the load balancer fails its probes of "worker"
    And the load balancer fails its probes of "worker2"
    Then the load balancer has 0 healthy backends
    When an outside client requests "http://shop/"
    Then the request fails with a timeout
    But a request on the open connection succeeds
    When the load balancer is healed
    And an outside client requests "http://shop/"
    Then the response status is 200

  Scenario: Source ranges shut other clients out
    Given the topology has the settings:
      | ingress.service.loadBalancerSourceRanges | ["${lab.outsideClient}/32"] |
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip | true |
    When an outside client requests "http://shop/"
    Then the response status is 200
    When the topology has the settings:
      | ingress.service.loadBalancerSourceRanges | [192.0.2.0/24] |
    And an outside client requests "http://shop/"
    Then the request fails with a timeout
    And the load balancer has 2 healthy backends

  Scenario: HTTP-01 works through a pass-through balancer
    Given the "azure/ingress" topology
    And the topology has the settings:
      | ingress.service.externalTrafficPolicy | Local |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS and is seen with its own address
