@udp
Feature: HTTP/3 adds the port 443/UDP to the ingress's Service

  Scenario: Azure carries it
    Given the "azure/ingress" topology
    And the topology has the settings:
      | ingress.kind                          | traefik |
      | ingress.http3                         | true    |
      | ingress.service.externalTrafficPolicy | Local   |
    And I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued
    When an outside client requests "https://shop/" over HTTP/3 or else TCP
    Then the response came over HTTP/3
    And the served certificate is the one issued for "shop"
    And the client is seen with its own address
    And the request went through the load balancer
    And lblab check reports no error

  Rule: Hetzner has no UDP
    Before v1.29.2 its controller made a second TCP listener of that port, which the API refuses.
    Source: https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/1128

    Background:
      Given the "hetzner/traefik" topology
      And the topology has the settings:
        | ingress.http3    | true    |
        | cloud.controller | v1.29.1 |

    @N-1 @outage
    Scenario: The old controller never finishes the balancer
      Then the Service "ingress" has an event with /SyncLoadBalancerFailed.*source_port_already_used/
      And the Service "ingress" has nothing at ".status.loadBalancer.ingress"
      When an outside client requests "http://shop/healthz"
      Then the request fails with no DNS answer
      And lblab check reports the error "rejected-value"
      And lblab explain reports the error "rejected-value"

    @N-1 @cure
    Scenario: Without HTTP/3 it does
      Given the topology has the settings:
        | ingress.http3 | false |
      When an outside client requests "http://shop/healthz"
      Then the response status is 200
      And lblab check reports no error
      And lblab explain reports no error

    @N-1 @cure
    Scenario: The next controller skips the port, and clients fall back from the HTTP/3 that they are offered
      Given the topology has the settings:
        | cloud.controller | v1.29.2 |
      And the echo application is served as "shop"
      Then the Service "ingress" has an event with "UnsupportedProtocolConfigured"
      When an outside client requests "https://shop/" over HTTP/3 or else TCP
      Then the response came over HTTP/2
      When an outside client requests "https://shop/"
      Then the response header "Alt-Svc" has 'h3=":443"'
      When an outside client requests "https://shop/" over HTTP/3
      Then the request fails with a timeout
      And lblab check reports the warning "port-dropped"
      And lblab explain reports no error
