@DO-1
Feature: The PROXY header is distrusted after a hop between nodes

  Under traffic policy Cluster, kube-proxy replaces the balancer's address with a node's, and Traefik believes the
  header only from the balancer. The report speaks of a minority that still worked. Stock kube-proxy masquerades on
  the pod's own node too, so here every connection loses the client's address.
  Source: https://github.com/traefik/traefik-helm-chart/pull/1411

  Background:
    Given the "digitalocean/traefik" topology
    And the topology has the settings:
      | ingress.trustedIPs | ["${lab.balancerSource}/32"] |

  @outage
  Scenario: The application sees a node as the client
    Given the echo application is served as "shop"
    And the load balancer has 2 healthy backends
    When an outside client requests "http://shop/"
    Then the client is seen with a node's address
    And the load balancer sends PROXY v1 on its connections
    When an outside client sends 20 requests to "http://shop/"
    Then all of the requests succeed
    And none of the requests are seen with the client's own address
    And lblab check reports the error "proxy-untrusted"
    And lblab explain reports the error "proxy-untrusted"

  @cure
  Scenario Outline: <cure> restores the client's address
    Given the topology has the settings:
      | <setting> | <value> |
    And the echo application is served as "shop"
    And the load balancer has <healthy> healthy backends
    When an outside client requests "http://shop/"
    Then the client is seen with its own address
    When an outside client sends 20 requests to "http://shop/"
    Then all of the requests are seen with the client's own address
    And lblab check reports no error
    And lblab explain reports no error

    Examples:
      | cure                      | setting                               | value                                     | healthy |
      | Trusting the nodes' range | ingress.trustedIPs                    | ["${lab.nodeSubnet}", "${lab.podSubnet}"] | 2       |
      | Traffic policy Local      | ingress.service.externalTrafficPolicy | Local                                     | 1       |
