Feature: A DNS-01 issuer of your own

  Its solver is rewritten to the lab's name server before it is applied, so it calls no real DNS API.

  Scenario: A certificate is issued through an issuer that names Cloudflare
    Given the "hetzner/traefik" topology
    And I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: letsencrypt}
      spec:
        acme:
          server: https://acme-v02.api.letsencrypt.org/directory
          privateKeySecretRef: {name: letsencrypt-account}
          solvers:
            - selector: {dnsZones: [example.test]}
              dns01:
                cloudflare: {apiTokenSecretRef: {name: cloudflare, key: token}}
      """
    When I request a certificate for "shop" from the "letsencrypt" issuer
    Then the certificate for "shop" is issued
    And the Issuer "letsencrypt" has nothing at ".spec.acme.solvers[0].dns01.cloudflare"
    And an outside client gets "shop" over HTTPS
