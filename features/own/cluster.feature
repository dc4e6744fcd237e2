Feature: A cluster with your own ranges, and certificates with a short life

  Background:
    Given the "hetzner/private-network" topology

  Scenario: trustedIPs holds as it is written
    Given the echo application is served as "shop"
    When an outside client requests "http://shop/"
    Then the client is seen with its own address
    And a Pod has /^10\.42\./ at ".status.podIP"
    And a Pod has /^10\.21\.0\./ at ".status.hostIP"

  Scenario: A renewal comes by itself
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the certificate for "shop" is not renewed for 5s
    And the certificate for "shop" is renewed
    And an outside client gets "shop" over HTTPS
