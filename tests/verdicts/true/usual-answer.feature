Feature: usual-answer

  Scenario Outline: An application that has always answered with <answer> loses no request
    Given this topology:
      """
      provider: hetzner
      machines:
        web:
          runs: nginx
          servers: |
            server { listen 80; return <answer>; }
      """
    And the node "worker" starts steady traffic to "http://web/"
    When I apply:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}
      """
    Then no steady request has failed

    Examples:
      | answer                         |
      | 401                            |
      | 302 https://login.example.com/ |
