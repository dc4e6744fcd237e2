Feature: A Certificate names an issuer that does not exist

  The API server takes any name, and cert-manager waits for the issuer without end.

  Background:
    Given the "hetzner/traefik" topology
    And a self-signed issuer "internal"

  @outage
  Scenario: The issuer's name is misspelt
    When I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Certificate
      metadata: {name: shop}
      spec: {secretName: shop-tls, dnsNames: ["shop.${lab.domain}"], issuerRef: {name: intrenal}}
      """
    Then the certificate for "shop" is held up by '"intrenal" not found'
    And lblab check reports the error "missing-issuer"
    And lblab explain reports the error "missing-issuer"

  @cure
  Scenario: It names the issuer that exists
    When I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Certificate
      metadata: {name: shop}
      spec: {secretName: shop-tls, dnsNames: ["shop.${lab.domain}"], issuerRef: {name: internal}}
      """
    Then the certificate for "shop" is issued
    And lblab check reports no error
    And lblab explain reports no error
