Feature: appears-later

  # The object comes after the step, and before the scenario's end.
  Scenario: appears-later
    Given the "hetzner/plain" topology
    # fails with: it appeared, as late
    Then the ConfigMap "late" never appears
    When I apply:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: late}}
      """
