Feature: renewed-and-seen-in-a-field

  Scenario: A step on a field saw the new revision before the last change
    Given this topology:
      """
      provider: hetzner
      """
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    And I force a renewal of the certificate for "shop"
    And the Certificate "shop" has "2" at ".status.revision"
    When I patch the Certificate "shop" with:
      """
      metadata: {labels: {a: b}}
      """
    And every wait gives up after 5s
    # fails with: the certificate for "shop" is renewed
    Then the certificate for "shop" is renewed

  Scenario: A step on an absent field saw the new revision before the last change
    Given this topology:
      """
      provider: hetzner
      """
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    And I force a renewal of the certificate for "shop"
    And the Certificate "shop" has nothing at ".status.conditions[?(@.type=='Issuing')]"
    When I patch the Certificate "shop" with:
      """
      metadata: {labels: {a: b}}
      """
    And every wait gives up after 5s
    # fails with: the certificate for "shop" is renewed
    Then the certificate for "shop" is renewed
