@ANY-2
Feature: The redirect to HTTPS outranks the solver

  The solver's route is on port 80 alone. The self check follows the entry point's redirect to port 443, where nothing
  has that route.
  Source: https://github.com/traefik/traefik/issues/6766

  Background:
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.web.http.redirections.entryPoint.to=:443 |

  @outage
  Scenario: The self check is redirected, and gets 404
    Given the load balancer has 2 healthy backends
    When I apply the file "manifests/solver-on-port-80.yaml"
    Then the Challenge for "shop" is stuck with "wrong status code '404'"
    When an outside client requests the challenge URL of "shop"
    Then the response status is 301
    And the response header "Location" has /^https:.*acme-challenge/
    And lblab check reports the error "solver-not-served"
    And lblab explain reports the error "solver-not-served"

  @cure
  Scenario: A low priority lets the solver's route win, and the rest is still redirected
    Given the topology has the settings:
      | ingress.traefikArgs[1] | --entryPoints.web.http.redirections.entryPoint.priority=1 |
    And the load balancer has 2 healthy backends
    When I apply the file "manifests/solver-on-port-80.yaml"
    Then the certificate for "shop" is issued
    When an outside client requests "http://shop/"
    Then the response status is 301
    And lblab check reports no error
    And lblab explain reports no error
