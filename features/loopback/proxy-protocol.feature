Feature: PROXY headers against real HAProxy and nginx, on loopback

  Background:
    Given the "clouds/proxy-protocol" topology
    And the topology has the settings:
      | cloud.speed | 100 |

  Scenario Outline: <receiver> reads our <header>
    Given the topology has the settings:
      | provider | <provider> |
    And the ingress Service has the annotations:
      | <annotation> | <value> |
    And a backend "a" on loopback running <receiver> that expects PROXY
    When an outside client requests "http://shop/"
    Then the client is seen with its own address
    When the load balancer splits the PROXY header over two writes
    And an outside client requests "http://shop/"
    Then <when split>

    @haproxy
    Examples: HAProxy verifies the checksum, and neither it nor nginx waits for the rest of a split header
      | receiver | header           | provider | annotation                                                  | value | when split                                 |
      | HAProxy  | v1               | octavia  | loadbalancer.openstack.org/proxy-protocol                   | v1    | the request fails with a closed connection |
      | HAProxy  | v2               | octavia  | loadbalancer.openstack.org/proxy-protocol                   | v2    | the request fails with a closed connection |
      | HAProxy  | v2 with a CRC32c | aws      | service.beta.kubernetes.io/aws-load-balancer-proxy-protocol | *     | the request fails with a closed connection |

    @nginx
    Examples:
      | receiver | header           | provider | annotation                                                  | value | when split                                 |
      | nginx    | v1               | octavia  | loadbalancer.openstack.org/proxy-protocol                   | v1    | the request fails with a closed connection |
      | nginx    | v2               | octavia  | loadbalancer.openstack.org/proxy-protocol                   | v2    | the request fails with a closed connection |
      | nginx    | v2 with a CRC32c | aws      | service.beta.kubernetes.io/aws-load-balancer-proxy-protocol | *     | the request fails with a closed connection |

  Scenario Outline: <receiver> reads our <version> over IPv6, and passes a probe that carries it
    Given the "hetzner/plain" topology
    And the topology has the settings:
      | cloud.assume.proxyVersion | <version> |
    And the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/uses-proxyprotocol    | true |
      | load-balancer.hetzner.cloud/health-check-protocol | http |
    And loopback is IPv6
    And a backend "a" on loopback running <receiver> that expects PROXY
    Then the load balancer has 1 healthy backend
    And the load balancer sends PROXY <version> on its probes
    When an outside client requests "http://shop/"
    Then the response body has "client: ::1"
    And the client is seen with its own address

    @haproxy
    Examples:
      | receiver | version |
      | HAProxy  | v1      |
      | HAProxy  | v2      |

    @nginx
    Examples:
      | receiver | version |
      | nginx    | v1      |
      | nginx    | v2      |

  @haproxy
  Scenario Outline: Our reader takes <header> from HAProxy
    Given a backend "a" on loopback that expects PROXY
    And HAProxy stands in for the load balancer, sending <header>
    When an outside client requests "http://shop/"
    Then the client is seen with its own address
    And the response body has <seen>

    Examples:
      | header                             | seen                                                          |
      | v1                                 | /^header: v1 PROXY$/                                          |
      | v2                                 | /^header: v2 PROXY$/                                          |
      | v2 with a checksum and a unique id | /PROXY, TLV 03=[0-9a-f]{8}, TLV 05=66726f6d2d686170726f7879$/ |

  Scenario: Private Link's header carries the link id, its probes are LOCAL, and our reader waits for a split one
    Given the "azure/private-link" topology
    And a backend "a" on loopback that expects PROXY
    And the load balancer splits the PROXY header over two writes
    When the machine "consumer" requests "http://private-endpoint/"
    Then the client is seen with its own address
    And the response body has "header: v2 PROXY, TLV ee=0178563412"
    And the backend "a" logs "header: v2 LOCAL"

  @nginx
  Scenario: nginx answers 400 to a header that it does not expect
    Given the "digitalocean/proxy-protocol" topology
    And a backend "a" on loopback running nginx
    When an outside client requests "http://shop/"
    Then the response status is 400

  @nginx
  Scenario: nginx drops a connection that lacks the header
    Given the "hetzner/plain" topology
    And a backend "a" on loopback running nginx that expects PROXY
    And the load balancer has 1 healthy backend
    When an outside client requests "http://shop/"
    Then the request fails with a closed connection
    And the backend "a" logs "broken header"
