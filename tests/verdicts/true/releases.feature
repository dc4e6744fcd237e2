Feature: A chart is a Helm release

  Scenario: It has hooks, CRDs and lookup, and is upgraded, rolled back and uninstalled
    Given the "release" topology
    And the topology has the settings:
      | ingress | {kind: own, name: edge, service: {annotations: {example.test/ours: first}}} |
    Then the Job "hook-1" in the namespace "store" has "1" at ".status.succeeded"
    And the Widget "state" in the namespace "store" has "red and large" at ".spec.look"
    And the Widget "state" in the namespace "store" has "true" at ".spec.knowsGateways"
    And the Widget "state" in the namespace "store" has "420" at ".spec.mode"
    And the Namespace "store-jobs" has "shop" at ".metadata.labels.team"
    And the Service "edge" in the namespace "store" has "first" at ".metadata.annotations.example\.test/ours"

    When the ingress Service has the annotations:
      | example.test/ours | second |
    And I upgrade the release "store" with the values file "green.yaml"
    Then the Job "hook-2" in the namespace "store" has "1" at ".status.succeeded"
    And the Widget "state" in the namespace "store" has "green and large" at ".spec.look"
    And the Widget "state" in the namespace "store" has "red and large" at ".spec.earlier"

    When the ingress Service has the annotations:
      | example.test/ours | third |
    And I roll back the release "store"
    Then the Widget "state" in the namespace "store" has "red and large" at ".spec.look"
    And the Service "edge" in the namespace "store" has "third" at ".metadata.annotations.example\.test/ours"
    And the step 'I roll back the release "stor"' fails with 'did you mean "store"?'

    When I upgrade the release "store" with the values:
      """
      edge: false
      """
    Then the load balancer does not exist
    When I uninstall the release "store"
    Then the Widget "state" in the namespace "store" does not exist

  Scenario: A table finds files as a topology's file does, and a kustomization is built
    Given the "hetzner/plain" topology
    And the topology has the settings:
      | manifests[0] | kustomized/production |
    Then the ConfigMap "production-settings" has "base" at ".data.stage"

  Scenario: A copy of a Gateway API CRD takes the place of the lab's
    Given the "hetzner/plain" topology
    When I apply:
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: tlsroutes.gateway.networking.k8s.io
        annotations: {api-approved.kubernetes.io: "unapproved, a test's"}
      spec:
        group: gateway.networking.k8s.io
        scope: Namespaced
        names: {kind: TLSRoute, plural: tlsroutes}
        versions:
          - name: v1alpha2
            served: true
            storage: true
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      ---
      apiVersion: gateway.networking.k8s.io/v1alpha2
      kind: TLSRoute
      metadata: {name: old}
      spec: {hostnames: ["old.${lab.domain}"]}
      """
    Then the TLSRoute "old" has "old.${lab.domain}" at ".spec.hostnames[0]"

  Scenario: A dependency that is not vendored is installed, and check sees what its hook has made
    Given the topology has the settings:
      | charts | [{release: umbrella, chart: charts/umbrella}] |
    Then the Issuer "public" has "post-install" at ".metadata.annotations.helm\.sh/hook"
    And lblab check reports the error "missing-class"
    When I delete the Issuer "public"
    Then the step 'lblab check reports the error "missing-class"' fails with "no findings"
