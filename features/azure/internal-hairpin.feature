@AZ-4
Feature: An internal balancer cannot hairpin

  It keeps the source address. When the hash sends a backend's flow back to that backend, the flow never completes.
  Source: https://github.com/Azure/aks-engine/issues/2948

  Background:
    Given the "azure/api-servers" topology
    And the "internal" load balancer has 2 healthy backends

  @outage
  Scenario: A backend that calls its own frontend fails for its own share of the hash
    When the machine "a" sends 40 requests to "https://internal:6443/readyz"
    Then some of the requests fail with a timeout
    And some of the requests succeed
    And the "internal" load balancer has ended a connection as backend-unreachable
    When the node "worker" sends 40 requests to "https://internal:6443/readyz"
    Then all of the requests succeed
    When the "internal" load balancer fails its probes of "a"
    And the "internal" load balancer has 1 healthy backend
    And the machine "a" sends 40 requests to "https://internal:6443/readyz"
    Then all of the requests succeed

  @cure
  Scenario: A backend that calls its own address always gets through
    When the machine "a" sends 40 requests to "https://a:6443/readyz"
    Then all of the requests succeed
