Feature: route-condition

  # The route is accepted, as the step before shows. Gateway API keeps a route's conditions under its parents.
  Scenario: route-condition
    Given the "gateway/traefik" topology
    And the echo application is served as "shop"
    And the HTTPRoute "plain-shop.${lab.domain}" has "True" at ".status.parents[0].conditions[?(@.type=='Accepted')].status"
    Then the HTTPRoute "plain-shop.${lab.domain}" has the condition "Accepted"
    And the Gateway "ingress" has the condition "ResolvedRefs"
