@ANY-6 @cert-manager>=1.18
Feature: A CA's renewal changes the key under its leaves

  Since cert-manager 1.18 a renewal makes a new key by default. The CA keeps its name, and its leaves are not reissued.
  Source: https://github.com/apache/pulsar-helm-chart/issues/708

  Background:
    Given a self-signed issuer "self"

  @outage
  Scenario: The old leaf no longer chains to the CA, until it is reissued
    Given a CA issuer "ca" signed by "self"
    And I request a certificate for "app" from the "ca" issuer
    And the certificate for "app" is issued
    When I force a renewal of the certificate for "ca"
    And the certificate for "ca" is renewed
    And the chain issued for "app" followed by the current certificate of "ca"
    Then the strict profile rejects the chain for "wrong-akid" with /has AKID [0-9A-F:]+, but its issuer's SKID is [0-9A-F:]+/
    And the certificate for "app" is not renewed for 2s
    When I force a renewal of the certificate for "app"
    And the certificate for "app" is renewed
    And the chain issued for "app" followed by the current certificate of "ca"
    Then the strict profile accepts the chain

  @cure
  Scenario: With rotationPolicy Never it still does
    Given a CA issuer "ca" signed by "self" with the settings:
      | privateKey.rotationPolicy | Never |
    And I request a certificate for "app" from the "ca" issuer
    And the certificate for "app" is issued
    When I force a renewal of the certificate for "ca"
    And the certificate for "ca" is renewed
    And the chain issued for "app" followed by the current certificate of "ca"
    Then the strict profile accepts the chain
