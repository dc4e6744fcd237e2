Feature: issued-by-its-name-alone

  Scenario: The Certificate keeps its name and loses the host
    Given this topology:
      """
      provider: hetzner
      """
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    When I patch the Certificate "shop" with:
      """
      spec: {dnsNames: ["store.${lab.domain}"]}
      """
    And the certificate for "store" is issued
    And every wait gives up after 5s
    # fails with: there is no Certificate for "shop"
    Then the certificate for "shop" is issued
