Feature: An image that is named by its digest

  upstream.sh fills the name in.

  Scenario: Its pod runs, though the nodes can pull nothing
    Given the "hetzner/plain" topology
    When I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: pinned}
      spec:
        restartPolicy: Never
        containers:
          - {name: nginx, image: "PINNED", command: [nginx, -v]}
      """
    Then the Pod "pinned" logs "nginx version"
    And the Pod "pinned" has /@sha256:/ at ".spec.containers[0].image"
