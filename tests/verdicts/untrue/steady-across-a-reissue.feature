Feature: steady-across-a-reissue

  # The step that changes the Certificate ends before cert-manager has issued one that no client takes for a server's.
  Scenario: steady-across-a-reissue
    Given the "hetzner/traefik" topology
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And an outside client starts steady traffic to "https://shop/"
    When I patch the Certificate "shop" with:
      """
      spec: {usages: [digital signature, client auth]}
      """
    # fails with: lacks server authentication
    Then no steady request has failed
