@ANY-9 @ipv6
Feature: An AAAA record that does not lead to the solver

  The self check passes over IPv4, and the CA prefers IPv6. Here the record still leads to an earlier server, which
  answers. Pebble and Let's Encrypt then both fail the challenge.
  Source: https://github.com/letsencrypt/boulder/issues/4556

  Background:
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | cluster.ipFamily | ipv4 |
      | otherIngresses   | [{kind: direct, name: old, service: {annotations: {load-balancer.hetzner.cloud/location: nbg1}}}] |
    And in public DNS the AAAA record of "shop" leads to the load balancer "old"

  @outage
  Scenario: The CA asks the earlier server, and gets another answer
    When I request a certificate for "shop" over HTTP-01
    Then a Challenge has "invalid" at ".status.state"
    And the certificate for "shop" is held up by "key authorization file from the server did not match"
    And the ACME server's validation went through the "old" load balancer
    And lblab check reports no error
    And lblab explain reports the error "challenge-failed" for "shop" with "did not match"

  @cure
  Scenario: With the record pointed at the ingress, the CA validates over IPv6
    Given in public DNS the AAAA record of "shop" leads to the load balancer "ingress"
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS over IPv6
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: Without the record, it validates over IPv4
    Given in public DNS the AAAA record of "shop" is removed
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the ACME server's validation went through the load balancer
    And lblab check reports no error
    And lblab explain reports no error

  @outage
  Scenario: Pebble does not fall back from an IPv6 address that refuses
    Let's Encrypt would try IPv4 after a failure to connect, so this fails in a lab and may pass there.

    Given in public DNS the AAAA record of "shop" leads to the address "${lab.outsideClientIPv6}"
    When I request a certificate for "shop" over HTTP-01
    Then a Challenge has "invalid" at ".status.state"
    And the certificate for "shop" is held up by "[${lab.outsideClientIPv6}]:80: connect: connection refused"
    And lblab check reports no error
    And lblab explain reports the error "challenge-failed" for "shop" with "connection refused"
