Feature: former-issuers-root

  Scenario: The ingress still serves the Secret of the former issuer
    Given the "hetzner/traefik" topology
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And the certificate for "shop" is issued
    And I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: le}
      spec:
        acme:
          server: https://acme-v02.api.letsencrypt.org/directory
          privateKeySecretRef: {name: le-account}
          solvers: [{dns01: {route53: {region: us-east-1}}}]
      """
    When I patch the Certificate "shop" with:
      """
      spec: {secretName: shop-le, issuerRef: {name: le}}
      """
    Then the certificate for "shop" is renewed
    Given every wait gives up after 5s
    When an outside client requests "https://shop/"
    # fails with: a refused certificate
    Then the request succeeds
