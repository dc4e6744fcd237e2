Feature: not-renewed-but-replaced

  Scenario: A new Certificate is at revision 1 too
    Given this topology:
      """
      provider: hetzner
      """
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    When I delete the Certificate "shop"
    And I request a certificate for "www, shop" from the "self" issuer
    And the Certificate "www" has the condition "Ready"
    # fails with: has been issued in its place
    Then the certificate for "shop" is not renewed for 5s
