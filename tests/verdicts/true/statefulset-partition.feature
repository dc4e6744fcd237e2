Feature: statefulset-partition

  # A StatefulSet with a partition is a canary: by design only some of its pods are updated.
  Scenario: statefulset-partition
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        serviceName: db
        updateStrategy: {rollingUpdate: {partition: 1}}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            terminationGracePeriodSeconds: 0
            containers: [{name: a, image: "${lab.image.nginx}", command: [sleep, "600"]}]
      """
    When I patch the StatefulSet "db" with:
      """
      spec: {template: {metadata: {labels: {canary: next}}}}
      """
    Then the StatefulSet "db" has "1" at ".status.readyReplicas"
    And the step 'I roll the StatefulSet "db"' fails with "all its pods are below its partition"
    When I patch the StatefulSet "db" with:
      """
      spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}
      """
    Then the Pod "db-0" has nothing at ".metadata.labels.canary" for 1s
