Feature: sample-before-the-change

  Scenario: The sample is from the time when the backend passed its probes
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And an outside client sends 5 requests to "http://shop/"
    When the load balancer fails its probes of "a"
    # Lint refuses this step on its own. The run must refuse it too.
    Then the step 'all of the requests succeed' fails with 'no step has sent a sample since the last change'
