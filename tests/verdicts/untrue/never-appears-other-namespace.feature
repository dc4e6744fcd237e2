Feature: never-appears-other-namespace

  # The certificate was issued through a CertificateRequest, in the scenario's other namespace.
  Scenario: never-appears-other-namespace
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: self, namespace: store}
      spec: {selfSigned: {}}
      ---
      apiVersion: cert-manager.io/v1
      kind: Certificate
      metadata: {name: shop, namespace: store}
      spec: {secretName: shop-tls, dnsNames: ["shop.${lab.domain}"], issuerRef: {name: self}, privateKey: {algorithm: ECDSA}}
      """
    And the certificate for "shop" is issued
    And the step 'a Certificate does not exist' fails with "shop in the namespace store" after a wait of 1s
    And the step 'a Certificate has nothing at ".status.revision"' fails with 'shop: ["1"]' after a wait of 1s
    And a CertificateRequest in the namespace "default" has never existed for 1s
    # fails with: it appeared, as shop-1 in the namespace store
    Then a CertificateRequest never appears
