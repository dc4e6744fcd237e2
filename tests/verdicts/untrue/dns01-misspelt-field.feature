Feature: dns01-misspelt-field

  # apiTokenSecret should be apiTokenSecretRef. Any real cluster refuses this Issuer, whatever the credentials.
  Scenario: dns01-misspelt-field
    Given this topology:
      """
      provider: hetzner
      """
    # fails with: apiTokenSecret: field not declared in schema
    When I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          privateKeySecretRef: {name: account}
          server: https://acme.example.test/directory
          solvers: [{dns01: {cloudflare: {apiTokenSecret: {name: cloudflare, key: token}}}}]
      """
    And I request a certificate for "shop" from the "acme" issuer
    Then the certificate for "shop" is issued
