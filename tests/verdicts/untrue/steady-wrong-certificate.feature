Feature: steady-wrong-certificate

  # The ingress now serves its placeholder certificate, for another name, so every real client fails.
  Scenario: steady-wrong-certificate
    Given the "hetzner/traefik" topology
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And an outside client gets "shop" over HTTPS
    And an outside client starts steady traffic to "https://shop/"
    When I patch the Ingress "shop" with:
      """
      [{op: replace, path: /spec/tls/0/secretName, value: misspelt}]
      """
    And the only trusted root is the ca.crt of the certificate for "shop"
    And an outside client requests "https://shop/"
    And the served chain fails against that root with /./
    # fails with: a refused certificate
    Then no steady request has failed
