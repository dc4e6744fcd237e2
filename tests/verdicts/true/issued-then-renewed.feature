Feature: issued-then-renewed

  Scenario: `is issued` leaves a forced renewal for `is renewed`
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
    And the certificate for "shop" is renewed
    And the certificate for "shop" is not renewed for 1s
