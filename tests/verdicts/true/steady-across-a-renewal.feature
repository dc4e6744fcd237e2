Feature: steady-across-a-renewal

  # A self-signed issuer has a new root after each renewal.
  Scenario: steady-across-a-renewal
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.web.http.redirections.entryPoint.to=:443 |
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "self" issuer
    And an outside client starts steady traffic to "http://shop/"
    And a pod starts steady traffic to "https://shop/"
    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
    And no steady request has failed
