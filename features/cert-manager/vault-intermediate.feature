Feature: A Vault issuer whose signer is an intermediate

  cert-manager writes the highest certificate that Vault hands out into ca.crt. Unless the signing mount was given the
  root too, that is the intermediate, and a client that is given ca.crt has no root.

  Background:
    Given the "hetzner/traefik" topology

  @outage
  Scenario: Without the root imported, ca.crt is no root
    Given a Vault issuer "vault" with the settings:
      | signer | intermediate without the root |
    And I request a certificate for "shop" from the "vault" issuer
    And an outside client gets "shop" over HTTPS
    When the only trusted root is Vault's
    Then the served chain verifies against that root
    When an outside client requests "https://shop/"
    And the only trusted root is the ca.crt of the certificate for "shop"
    Then the served chain fails against that root with "lblab Vault intermediate is no root"

  @cure
  Scenario: With the root imported, the served chain verifies against ca.crt
    Given a Vault issuer "vault" with the settings:
      | signer | intermediate with the root |
    And I request a certificate for "shop" from the "vault" issuer
    And an outside client gets "shop" over HTTPS
    When the only trusted root is Vault's
    Then the served chain verifies against that root
    When an outside client requests "https://shop/"
    And the only trusted root is the ca.crt of the certificate for "shop"
    Then the served chain verifies against that root
