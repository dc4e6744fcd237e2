Feature: helm-conflict

  # Helm 4 applies on the server's side, and refuses to take back a field that a patch has changed.
  Scenario: helm-conflict
    Given this topology:
      """
      provider: hetzner
      """
    And I install the chart "charts/note" as "note"
    And I patch the ConfigMap "optional" with:
      """
      data: {here: patched}
      """
    # fails with: conflict
    When I upgrade the release "note" with the values:
      """
      optional: true
      """
    Then the ConfigMap "optional" has "yes" at ".data.here"
