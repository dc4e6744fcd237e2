Feature: sample-before-the-change

  Scenario: The sample is from the time when the backend passed its probes
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And an outside client sends 5 requests to "http://shop/"
    When the load balancer fails its probes of "a"
    # lint says: no earlier step has sent many requests since the scenario's last change
    Then all of the requests succeed
