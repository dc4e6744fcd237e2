Feature: steady-redirect-app-down

  # The application has no pod, as the step before shows. Only the ingress's redirect is ever fetched.
  Scenario: steady-redirect-app-down
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.web.http.redirections.entryPoint.to=:443 |
    And the echo application is served as "shop"
    And clients do not verify certificates
    And an outside client starts steady traffic to "http://shop/"
    When I scale the Deployment "echo" to 0
    And an outside client sends 3 requests to "https://shop/"
    And none of the requests succeed
    # fails with: status 404
    # fails with: status 502
    # fails with: status 503
    Then no steady request has failed
