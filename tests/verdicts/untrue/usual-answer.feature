Feature: usual-answer

  Scenario: A redirect to a login page is new
    Given this topology:
      """
      provider: hetzner
      machines:
        web:
          runs: nginx
          servers: |
            server { listen 80; return 200; }
      """
    And the node "worker" notes the usual answer of "http://web/"
    When the topology has the settings:
      | machines.web.servers | "server { listen 80; return 302 https://login.example.com/; }" |
    And the node "worker" sends 3 requests to "http://web/"
    # fails with: 3 × a redirect to the other host login.example.com
    Then all of the requests succeed

  Scenario: A 403 is not the 401 of before
    Given this topology:
      """
      provider: hetzner
      machines:
        web:
          runs: nginx
          servers: |
            server { listen 80; return 401; }
      """
    And the node "worker" notes the usual answer of "http://web/"
    And the request succeeds
    When the topology has the settings:
      | machines.web.servers | "server { listen 80; return 403; }" |
    And every wait gives up after 3s
    # fails with: last seen: status 403
    Then the request succeeds
