Feature: key-that-lets-encrypt-refuses

  Scenario: Let's Encrypt takes no key on P-521
    Given this topology:
      """
      provider: hetzner
      """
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
      ---
      {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop}, spec: {secretName: shop-tls, issuerRef: {name: le}, dnsNames: ["shop.${lab.domain}"], privateKey: {algorithm: ECDSA, size: 521}}}
      """
    # has no verdict: it takes only RSA keys
    Then the certificate for "shop" is issued
