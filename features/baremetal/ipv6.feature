@ipv6
Feature: HTTP-01 over IPv6 for the API name

  The operator's DNAT has no IPv6 rule. On a dual-stack cluster the self check falls back to IPv4 and passes, and Pebble
  uses the AAAA record alone. Let's Encrypt would fall back too, so there it takes a name with no A record.
  Source: https://github.com/openshift/enhancements/pull/1929

  Background:
    Given the "baremetal/vips" topology
    And the topology has the settings:
      | cluster.ipFamily | dual |
    And the API VIP is held by the node "control-plane"

  @outage
  Scenario: With the IPv4 rules alone, the CA is refused
    Given the HTTP-01 proxy is installed as DNAT and masquerade
    When I request a certificate for "api" over HTTP-01
    Then a Challenge has "invalid" at ".status.state"
    And the certificate for "api" is held up by "[${lab.apiVipIPv6}]:80: connect: connection refused"
    And lblab explain reports the error "challenge-failed" for "api" with "connection refused"
    When an outside client requests "http://api/healthz" over IPv4
    Then the response status is 200

  @cure
  Scenario Outline: With rules for IPv6 too, it is issued (<design>)
    Given the HTTP-01 proxy is installed as <design> for IPv6 too
    When I request a certificate for "api" over HTTP-01
    Then the certificate for "api" is issued
    And lblab explain reports no error

    Examples:
      | design              |
      | DNAT and masquerade |
      | a reverse proxy     |
