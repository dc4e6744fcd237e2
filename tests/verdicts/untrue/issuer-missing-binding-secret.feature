Feature: issuer-missing-binding-secret

  # The external account's Secret does not exist, so this Issuer is never ready anywhere else.
  Scenario: issuer-missing-binding-secret
    Given this topology:
      """
      provider: hetzner
      """
    When I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          privateKeySecretRef: {name: account}
          server: https://acme.example.test/directory
          externalAccountBinding: {keyID: a, keySecretRef: {name: missing, key: secret}}
          solvers: [{http01: {ingress: {}}}]
      """
    And every wait gives up after 5s
    # fails with: Ready
    Then the Issuer "acme" has the condition "Ready"
