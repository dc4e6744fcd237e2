Feature: status-before-ingress-reloads

  # The route is deleted. Traefik, with its own default of 2 s between reloads, has not noticed yet.
  Scenario: status-before-ingress-reloads
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | ingress.traefikArgs[0] | --providers.providersThrottleDuration=2s |
    And the echo application is served as "shop"
    And an outside client requests "http://shop/"
    And the response status is 200
    When the echo application is served as "blog"
    And I delete the Ingress "plain-shop.${lab.domain}"
    And an outside client requests "http://shop/"
    And every wait gives up after 5s
    # fails with: last seen: status 404
    Then the response status is 200
