@gateway @N-11
Feature: The Gateway does not take the solver's route

  A listener takes routes from its own namespace unless it says otherwise, and cert-manager makes the solver's route in
  the Certificate's namespace.
  Source: https://github.com/cert-manager/website/pull/2193

  Background:
    Given the "gateway/traefik" topology
    And the topology has the settings:
      | ingress.namespace          | edge |
      | ingress.gateway.routesFrom | Same |

  @outage
  Scenario: The solver is in another namespace than the Gateway
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is held up by /(?s)wrong status code '404'.*refused as NotAllowedByListeners/
    And lblab check reports the error "solver-not-served"
    And lblab explain reports the error "solver-not-served"

  @cure
  Scenario: allowedRoutes lets it in
    Given the topology has the settings:
      | ingress.gateway.routesFrom | All |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS
    And lblab check reports no error
    And lblab explain reports no error
