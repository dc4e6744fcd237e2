Feature: condition-after-an-unrelated-write

  # The pod is written after the last change began, but not by the kubelet.
  Scenario: The pod gets a label while its readiness probe begins to fail
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {healthz: ok}}
      ---
      apiVersion: v1
      kind: Pod
      metadata: {name: site}
      spec:
        terminationGracePeriodSeconds: 0
        volumes: [{name: site, configMap: {name: site}}]
        containers:
          - name: a
            image: ${lab.image.nginx}
            command: [sleep, "600"]
            volumeMounts: [{name: site, mountPath: /site}]
            readinessProbe: {exec: {command: [grep, -q, ok, /site/healthz]}, periodSeconds: 2, failureThreshold: 1}
      """
    And the Pod "site" has the condition "Ready"
    When I patch the ConfigMap "site" with:
      """
      data: {healthz: bad}
      """
    And I patch the Pod "site" with:
      """
      metadata: {labels: {team: shop}}
      """
    And every wait gives up after 10s
    # fails with: Ready=False
    Then the Pod "site" has the condition "Ready"
