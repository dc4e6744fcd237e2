Feature: issuer-without-server

  # The Issuer has no server, which cert-manager's CRD demands. Any real cluster refuses it.
  Scenario: issuer-without-server
    Given this topology:
      """
      provider: hetzner
      """
    # fails with: spec.acme.server: Required value
    When I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          privateKeySecretRef: {name: account}
          solvers: [{http01: {ingress: {}}}]
      """
    Then the Issuer "acme" has the condition "Ready"
