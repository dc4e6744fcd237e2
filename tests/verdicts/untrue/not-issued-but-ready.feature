Feature: not-issued-but-ready

  # The Certificate is Ready with the Secret that it found, as after a reinstall or a restore. It has no revision.
  Scenario: not-issued-but-ready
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
    # fails with: it is ready, with a Secret that was there before
    Then the certificate for "shop" is not issued for 5s
