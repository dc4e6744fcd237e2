Feature: wildcard-certificate-for-host

  # The wildcard certificate covers shop, and is served for it.
  Scenario: wildcard-certificate-for-host
    Given the "hetzner/traefik" topology
    And a self-signed issuer "self"
    And I request a certificate for "*.${lab.domain}" from the "self" issuer
    And the certificate for "*.${lab.domain}" is issued
    And an outside client requests "https://shop/"
    And the response status is 200
    And the served certificate is the one issued for "*.${lab.domain}"
    Then an outside client gets "shop" over HTTPS
