Feature: finalizer-dropped

  # Nothing removes this finalizer, so the ConfigMap stays for ever.
  Scenario: finalizer-dropped
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.test/hold]}}
      """
    When I delete the ConfigMap "held"
    And every wait gives up after 5s
    # fails with: does not exist
    Then the ConfigMap "held" does not exist
