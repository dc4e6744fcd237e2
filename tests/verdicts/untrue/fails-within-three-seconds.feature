Feature: fails-within-three-seconds

  # The step does not fail: the Job completes after 8 s, well within the wait.
  Scenario: fails-within-three-seconds
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: batch/v1
      kind: Job
      metadata: {name: slow}
      spec:
        template:
          spec: {restartPolicy: Never, containers: [{name: a, image: "${lab.image.nginx}", command: [sleep, "8"]}]}
      """
    # fails with: it passed
    Then the step 'the Job "slow" has the condition "Complete"' fails with "slow"
