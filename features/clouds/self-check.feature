Feature: The self check with PROXY on, cloud by cloud

  Whether it passes depends on one thing: what the cloud controller writes into the Service's status.

  Background:
    Given the "clouds/proxy-protocol" topology

  @kubernetes>=1.30
  Scenario Outline: On <cloud> the self check <fate>
    Given the topology has the settings:
      | provider            | <provider>               |
      | cloud.controller    | <controller>             |
      | cloud.awsController | load-balancer-controller |
    And the ingress Service has the annotations:
      | <annotation> | <value>       |
      | <also>       | <other value> |
    When I request a certificate for "shop" over HTTP-01
    Then the Service "ingress" has <status> at ".status.loadBalancer.ingress[0].<field>"
    And <outcome>
    And <cause>
    When an outside client requests "http://shop/healthz"
    Then the response status is 200
    And the load balancer sends PROXY <version> on its connections
    And lblab check reports <verdict>
    And lblab explain reports <verdict>

    @outage
    Examples: The status has an address that kube-proxy captures
      | cloud        | fate       | provider     | controller | annotation                                                       | value | also                                            | other value | version | field  | status | outcome                                                        | cause                                      | verdict                   |
      | DigitalOcean | is dropped | digitalocean | v0.1.60    | service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol | true  | service.beta.kubernetes.io/do-loadbalancer-type | REGIONAL    | v1      | ipMode | "VIP"  | the Challenge for "shop" is stuck with /EOF\|connection reset/ | the load balancer never saw the self check | the error "proxy-hairpin" |

    @cure
    Examples: The status keeps in-cluster traffic on the balancer
      | cloud     | fate   | provider  | controller | annotation                                                                 | value | also                                                                 | other value | version | field    | status  | outcome                              | cause                                         | verdict  |
      | Hetzner   | passes | hetzner   | null       | load-balancer.hetzner.cloud/uses-proxyprotocol                             | true  | load-balancer.hetzner.cloud/location                                 | nbg1        | v2      | ipMode   | "Proxy" | the certificate for "shop" is issued | the self check went through the load balancer | no error |
      | Scaleway  | passes | scaleway  | null       | service.beta.kubernetes.io/scw-loadbalancer-proxy-protocol-v2              | true  | service.beta.kubernetes.io/scw-loadbalancer-zone                     | fr-par-1    | v2      | ipMode   | "Proxy" | the certificate for "shop" is issued | the self check went through the load balancer | no error |
      | Octavia   | passes | octavia   | null       | loadbalancer.openstack.org/proxy-protocol                                  | true  | loadbalancer.openstack.org/x-forwarded-for                           | false       | v1      | ipMode   | "Proxy" | the certificate for "shop" is issued | the self check went through the load balancer | no error |
      | OVHcloud  | passes | octavia   | null       | service.beta.kubernetes.io/ovh-loadbalancer-proxy-protocol                 | v2    | loadbalancer.openstack.org/proxy-protocol                            | v2          | v2      | ipMode   | "Proxy" | the certificate for "shop" is issued | the self check went through the load balancer | no error |
      | Brightbox | passes | brightbox | null       | service.beta.kubernetes.io/brightbox-load-balancer-listener-proxy-protocol | v2    | service.beta.kubernetes.io/brightbox-load-balancer-listener-protocol | tcp         | v2      | hostname | /test$/ | the certificate for "shop" is issued | the self check went through the load balancer | no error |
      | AWS       | passes | aws       | null       | service.beta.kubernetes.io/aws-load-balancer-proxy-protocol                | *     | service.beta.kubernetes.io/aws-load-balancer-internal                | false       | v2      | hostname | /test$/ | the certificate for "shop" is issued | the self check went through the load balancer | no error |

  Rule: Scaleway brings the hairpin back if its ipMode is overridden

    Background:
      Given the topology has the settings:
        | provider | scaleway |
      And the ingress Service has the annotations:
        | service.beta.kubernetes.io/scw-loadbalancer-proxy-protocol-v1 | 80,443 |
        | service.beta.kubernetes.io/scw-loadbalancer-ip-mode           | VIP    |

    @outage
    Scenario: In-cluster clients are dropped
      When a pod requests "http://shop/healthz"
      Then the request fails with a closed connection
      And the request bypassed the load balancer
      And the ingress logs "broken header"
      And lblab check reports the error "proxy-hairpin"
      And lblab explain reports the error "proxy-hairpin"

    @cure
    Scenario: Its hostname annotation cures that
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/scw-loadbalancer-use-hostname | true |
      When a pod requests "http://shop/healthz"
      Then the response status is 200
      And the request went through the load balancer
      And lblab check reports no error
      And lblab explain reports no error

  Rule: Scaleway's controller before v0.33.0 writes no ipMode

    Source: https://github.com/scaleway/scaleway-cloud-controller-manager/issues/179

    Background:
      Given the topology has the settings:
        | provider         | scaleway |
        | cloud.controller | v0.32.0  |
      And the ingress Service has the annotations:
        | service.beta.kubernetes.io/scw-loadbalancer-proxy-protocol-v2 | true |

    @N-7 @outage
    Scenario: Pods bypass the balancer
      When a pod requests "http://shop/healthz"
      Then the request fails with a closed connection
      And the request bypassed the load balancer
      And the ingress logs "broken header"
      And lblab check reports the error "proxy-hairpin"
      And lblab explain reports the error "proxy-hairpin"

    @N-7 @cure @kubernetes>=1.30
    Scenario: The next controller keeps them on it
      Given the topology has the settings:
        | cloud.controller | v0.33.0 |
      When a pod requests "http://shop/healthz"
      Then the response status is 200
      And the request went through the load balancer
      And lblab check reports no error
      And lblab explain reports no error
