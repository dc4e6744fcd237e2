Feature: steady-across-a-move-to-staging

  Scenario: The Certificate moves to Let's Encrypt's staging directory
    Given the "hetzner/traefik" topology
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
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: staging}
      spec:
        acme:
          server: https://acme-staging-v02.api.letsencrypt.org/directory
          privateKeySecretRef: {name: staging-account}
          solvers: [{dns01: {route53: {region: us-east-1}}}]
      """
    And the load balancer has 2 healthy backends
    And I request a certificate for "shop" from the "le" issuer
    And the certificate for "shop" is issued
    And an outside client starts steady traffic to "https://shop/"
    When I patch the Certificate "shop" with:
      """
      spec: {issuerRef: {name: staging}}
      """
    Then the certificate for "shop" is renewed
    # fails with: staging directory
    And no steady request has failed
