Feature: refuses-bad-dns01

  # cert-manager's webhook demands a token or a key for Cloudflare.
  Scenario: refuses-bad-dns01
    Given this topology:
      """
      provider: hetzner
      """
    Then the API server refuses this with "cloudflare":
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          privateKeySecretRef: {name: account}
          server: https://acme.example.test/directory
          solvers: [{dns01: {cloudflare: {}}}]
      """
