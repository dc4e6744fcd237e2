Feature: not-renewed-after-issued

  Scenario: Only `is issued` has seen the forced renewal
    Given this topology:
      """
      provider: hetzner
      """
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    When I force a renewal of the certificate for "shop"
    And the Certificate "shop" has "2" at ".status.revision"
    Then the certificate for "shop" is issued
    # fails with: it has reached revision 2
    And the certificate for "shop" is not renewed for 2s
