@AZ-6
Feature: An ingress pod stops before the probe notices

  Under traffic policy Local the balancer learns of a stopping pod only through its probe.
  Source: https://github.com/Azure/aks-app-routing-operator/pull/365

  Background:
    Given the "azure/ingress" topology
    And the topology has the settings:
      | cloud.speed                           | 1     |
      | ingress.replicas                      | 2     |
      | ingress.minReadySeconds               | 10    |
      | ingress.service.externalTrafficPolicy | Local |

  @outage
  Scenario: Connections fail during a rollout
    Given the echo application is served as "shop"
    And the load balancer has 2 healthy backends
    And an outside client starts steady traffic to "http://shop/"
    When I roll the Deployment "ingress"
    Then some steady requests fail with /refused|closed|timeout|status 502/
    And a steady request failed while the load balancer held every backend healthy
    And the steady traffic recovers
    And lblab check reports the warning "stops-before-probe"
    And lblab explain reports the warning "stops-before-probe"
    And lblab check reports no error

  @cure
  Scenario: A preStop delay that outlasts the probe loses none
    Given the topology has the settings:
      | ingress.shutdownDelaySeconds | 15 |
    And the echo application is served as "shop"
    And the load balancer has 2 healthy backends
    And an outside client starts steady traffic to "http://shop/"
    When I roll the Deployment "ingress"
    Then no steady request has failed
    And lblab check reports no error
    And lblab explain does not report "stops-before-probe"
    And the step 'lblab check reports the warning "stops-before-probe"' fails with "no findings"
