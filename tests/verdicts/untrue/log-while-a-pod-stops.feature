Feature: log-while-a-pod-stops

  Scenario: The pod logs it while it stops
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: worker}
      spec:
        containers: [{name: a, image: "${lab.image.nginx}", command: [sh, -c, 'trap "sleep 8; echo panic in shutdown; sleep 2; exit 1" TERM QUIT; sleep 600 & wait']}]
      """
    And the Pod "worker" has the condition "Ready"
    When I delete the Pod "worker"
    # fails with: panic in shutdown
    Then the Pod "worker" does not log "panic"
