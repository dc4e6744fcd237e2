Feature: One protocol holds for every port

  With the protocol https, Hetzner's balancer expects TLS on port 80 too, where HTTP-01 is answered.
  Source: https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/984

  Background:
    Given the "hetzner/traefik" topology
    And the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/hostname          | lb.example.test  |
      | load-balancer.hetzner.cloud/http-certificates | shop-certificate |
    And the certificate store holds "shop-certificate"

  @outage
  Scenario: The self check meets a TLS listener
    Given the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/protocol | https |
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /malformed HTTP response|EOF|connection reset/
    When an outside client requests "https://shop:80/"
    Then the served certificate is the stored "shop-certificate"
    And lblab check reports the warning "tls-on-port-80"
    And lblab explain reports the error "solver-not-served" for "shop" with "expects TLS on port 80"

  @cure
  Scenario: With the protocol tcp, TLS ends at the ingress and port 80 stays plain
    Given the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/protocol | tcp |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And lblab check reports no error
    And lblab explain does not report "tls-on-port-80"
