Feature: usual-answer-noted-late

  Scenario: The client got a success before the change
    Given this topology:
      """
      provider: hetzner
      machines:
        web:
          runs: nginx
          servers: |
            server { listen 80; return 200; }
      """
    And the node "worker" requests "http://web/"
    And the request succeeds
    When the topology has the settings:
      | machines.web.servers | "server { listen 80; return 403; }" |
    And every wait gives up after 5s
    # fails with: an earlier step got another answer
    And the node "worker" notes the usual answer of "http://web/"
    Then the request succeeds
