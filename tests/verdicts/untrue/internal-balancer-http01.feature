Feature: internal-balancer-http01

  Scenario: No public ACME server reaches the solver behind an internal balancer
    Given the "azure/ingress" topology
    And the topology has the settings:
      | ingress.kind | traefik |
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/azure-load-balancer-internal | true |
    When I request a certificate for "shop" over HTTP-01
    And a Challenge has "invalid" at ".status.state"
    And every wait gives up after 3s
    # fails with: deadline exceeded
    Then the certificate for "shop" is issued
