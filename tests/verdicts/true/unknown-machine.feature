Feature: unknown-machine

  # There is no such machine.
  Scenario: unknown-machine
    Given the "azure/idle" topology
    # Lint refuses this step on its own. The run must refuse it too.
    Then the step 'the machine "typo" does not log "panic" for 2s' fails with 'there is no machine "typo"'
