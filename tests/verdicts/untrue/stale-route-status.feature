Feature: stale-route-status

  # The route now names a listener that does not exist. Its status is of the generation before, and says so.
  Scenario: stale-route-status
    Given the "gateway/traefik" topology
    And the echo application is served as "shop"
    And the HTTPRoute "plain-shop.${lab.domain}" has "True" at ".status.parents[0].conditions[?(@.type=='Accepted')].status"
    And I scale the Deployment "ingress" to 0
    When I patch the HTTPRoute "plain-shop.${lab.domain}" with:
      """
      spec: {parentRefs: [{name: ingress, sectionName: nowhere}]}
      """
    And the HTTPRoute "plain-shop.${lab.domain}" has "2" at ".metadata.generation"
    And every wait gives up after 3s
    # fails with: its status is of generation 1, and its spec of 2
    Then the HTTPRoute "plain-shop.${lab.domain}" has "True" at ".status.parents[0].conditions[?(@.type=='Accepted')].status"
