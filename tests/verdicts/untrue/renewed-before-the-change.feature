Feature: renewed-before-the-change

  Scenario: A client got the new revision before the last change
    Given the "hetzner/traefik" topology
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    And I patch the Certificate "shop" with:
      """
      spec: {subject: {organizations: [shop]}}
      """
    And the Certificate "shop" has "2" at ".status.revision"
    And an outside client gets "shop" over HTTPS
    When I patch the Certificate "shop" with:
      """
      metadata: {labels: {a: b}}
      """
    And every wait gives up after 5s
    # fails with: the certificate for "shop" is renewed
    Then the certificate for "shop" is renewed
