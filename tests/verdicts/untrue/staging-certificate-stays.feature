Feature: staging-certificate-stays

  Scenario: The issuer moves to production, and cert-manager issues nothing anew
    Given the "hetzner/traefik" topology
    And I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: le}
      spec:
        acme:
          server: https://acme-staging-v02.api.letsencrypt.org/directory
          privateKeySecretRef: {name: le-account}
          solvers: [{dns01: {route53: {region: us-east-1}}}]
      """
    And I request a certificate for "shop" from the "le" issuer
    And the certificate for "shop" is issued
    When I patch the Issuer "le" with:
      """
      spec: {acme: {server: "https://acme-v02.api.letsencrypt.org/directory"}}
      """
    Then the Issuer "le" has the condition "Ready"
    And every wait gives up after 20s
    # fails with: staging directory
    And an outside client gets "shop" over HTTPS
