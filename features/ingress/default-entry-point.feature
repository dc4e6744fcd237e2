@N-8
Feature: Traefik's only default entry point is the HTTPS one

  An Ingress that names no entry point is served on the default ones. The solver's names none, so nothing serves it on
  port 80. The site goes on working, and nobody notices until the renewal.
  Source: https://github.com/traefik/traefik/issues/10702

  Background:
    Given the "hetzner/traefik" topology
    And I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued
    And the Issuer "http01" moves to a new ACME account

  @outage
  Scenario: The renewal's solver is served on port 443 alone
    When the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.websecure.asDefault=true |
    And I force a renewal of the certificate for "shop"
    Then the Challenge for "shop" is stuck with "wrong status code '404'"
    And an outside client gets "shop" over HTTPS
    When an outside client requests "http://shop/"
    Then the response status is 404
    And lblab check reports the error "solver-not-served"
    And lblab explain reports the error "solver-not-served"

  @cure
  Scenario: With web as a default too it is renewed
    When the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.websecure.asDefault=true |
      | ingress.traefikArgs[1] | --entryPoints.web.asDefault=true       |
    And I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
    And an outside client gets "shop" over HTTPS
    And lblab check reports no error
    And lblab explain reports no error
