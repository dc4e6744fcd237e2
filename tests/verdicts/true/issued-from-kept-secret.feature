Feature: issued-from-kept-secret

  # The Certificate is Ready, and its Secret has a certificate for all its names, as after a reinstall or a restore.
  Scenario: issued-from-kept-secret
    Given this topology:
      """
      provider: hetzner
      """
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    When I delete the Certificate "shop"
    And I request a certificate for "shop" from the "self" issuer
    And the Certificate "shop" has the condition "Ready"
    Then the certificate for "shop" is issued
    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
