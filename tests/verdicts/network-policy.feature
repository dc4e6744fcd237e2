Feature: A NetworkPolicy that the nodes would ignore

  Background:
    Given the "hetzner/plain" topology

  Scenario: It would block the request
    When I apply:
      """
      {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}
      """
    And an outside client requests "http://shop/"
    Then the response status is 200

  Scenario: Expecting the refusal is no way round it
    Then the step 'I apply:' fails with "NetworkPolicy":
      """
      {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}
      """
