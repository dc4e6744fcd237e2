Feature: never-appears-ends-early

  # The last step asks for a certificate, so a CertificateRequest appears a moment later. The untrue step cannot be
  # last here.
  Scenario: never-appears-ends-early
    Given this topology:
      """
      provider: hetzner
      """
    And a self-signed issuer "self"
    # fails with: it appeared, as shop-1
    Then a CertificateRequest never appears
    When I request a certificate for "shop" from the "self" issuer
