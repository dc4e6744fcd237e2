Feature: TLS is passed on to the ingress's plain port

  Port 443 leads to the plain port where a balancer ends TLS. Values that were written for such a balancer are moved to
  one that passes TLS on.

  Background:
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | ingress.kind | nginx |

  @outage
  Scenario: No handshake succeeds, and plain HTTP is served there
    Given the topology has the settings:
      | ingress.service.https.targetPort | http |
    And the echo application is served as "shop"
    When an outside client requests "https://shop/"
    Then the request fails with a TLS error
    When an outside client requests "http://shop:443/"
    Then the response status is 200
    And lblab check reports the error "tls-to-plain-port"
    And lblab explain reports the error "tls-to-plain-port"

  @cure
  Scenario: Port 443 leads to the TLS port
    Given the topology has the settings:
      | ingress.service.https.targetPort | https |
    And the echo application is served as "shop"
    When an outside client requests "https://shop/"
    Then the response status is 200
    And lblab check reports no error
    And lblab explain reports no error
