Feature: log-without-its-replica-set

  Scenario: The pod that logged it has lost its ReplicaSet
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: site}
      spec:
        revisionHistoryLimit: 0
        selector: {matchLabels: {app: site}}
        template:
          metadata: {labels: {app: site}}
          spec:
            terminationGracePeriodSeconds: 0
            containers:
              - name: a
                image: ${lab.image.nginx}
                command: [sh, -c, 'echo panic; sleep 600']
      """
    And the Deployment "site" logs "panic"
    When I patch the Deployment "site" with:
      """
      spec: {template: {spec: {containers: [{name: a, command: [sleep, "600"]}]}}}
      """
    And the Deployment "site" has the condition "Available" for 3s
    # fails with: panic
    Then the Deployment "site" does not log "panic"
