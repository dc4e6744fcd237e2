Feature: An edit takes effect, and changes only what it names

  Scenario: What steps did to an object outlasts an edit of another of its fields
    Given the "digitalocean/traefik" topology
    When I scale the Deployment "ingress" to 0
    And I patch the Service "ingress" with:
      """
      {metadata: {annotations: {example.test/patched: "yes"}}, spec: {sessionAffinity: ClientIP}}
      """
    And the topology has the settings:
      | ingress.minReadySeconds               | 1     |
      | ingress.service.externalTrafficPolicy | Local |
    And the ingress Service loses the annotation "service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol"
    Then the Deployment "ingress" has "1" at ".spec.minReadySeconds"
    And the Deployment "ingress" has "0" at ".spec.replicas"
    And the Service "ingress" has "Local" at ".spec.externalTrafficPolicy"
    And the Service "ingress" has "ClientIP" at ".spec.sessionAffinity"
    And the Service "ingress" has "yes" at ".metadata.annotations.example\.test/patched"
    And the Service "ingress" has nothing at ".metadata.annotations.service\.beta\.kubernetes\.io/do-loadbalancer-enable-proxy-protocol"
    When the ingress Service loses the annotation "example.test/patched"
    Then the Service "ingress" has nothing at ".metadata.annotations.example\.test/patched"

  Scenario: Another kind of ingress replaces the first
    Given the "hetzner/plain" topology
    And the topology has the settings:
      | ingress.kind | nginx |
    And the echo application is served as "shop"
    When the topology has the settings:
      | ingress.kind | traefik |
    And an outside client requests "http://shop/"
    Then the response status is 200
    And the ConfigMap "ingress-defaults" does not exist
    When the topology has the settings:
      | ingress.kind | direct |
    And an outside client requests "http://other/"
    Then the response status is 200
    And the Deployment "ingress" does not exist

  Scenario: A frontend follows its machine, and both go when they are removed
    Given this topology:
      """
      provider: hetzner
      cloud: {speed: 60}
      machines:
        web: {runs: nginx, servers: "server { listen 80; return 200 first; }"}
      frontends:
        front: {ports: [80], backends: [web]}
      """
    And the load balancer has 1 healthy backend
    When the topology has the settings:
      | machines.web.servers | "server { listen 80; return 200 second; }" |
    And an outside client requests "http://front/"
    Then the response body has "second"
    When the topology has the settings:
      | frontends | {} |
    And the topology has the settings:
      | machines | {} |
    And an outside client requests "http://web/"
    Then the request fails with no DNS answer
    And the "front" load balancer does not exist

  Scenario: An upgrade of a chart deletes what it no longer has, and other edits do not render it again
    Given the "hetzner/plain" topology
    When I install the chart "charts/note" as "note"
    Then the ConfigMap "optional" has "yes" at ".data.here"
    When I install the chart "charts/note" as "note" with the values:
      """
      optional: false
      """
    And the ingress Service has the annotations:
      | example.test/note | unrelated |
    Then the ConfigMap "optional" does not exist
    And the Deployment "random" has "2" at ".metadata.generation"

  Scenario: A rollout counts its own pods, and not those that share its labels
    Given the "hetzner/plain" topology
    And I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: stranger, labels: {app: echo}}
      spec:
        terminationGracePeriodSeconds: 0
        containers: [{name: main, image: "${lab.image.nginx}", command: [sh, -c, "echo stranger; sleep 600"]}]
      """
    When I roll the Deployment "echo"
    Then the Service "echo" logs "stranger"
    But the Deployment "echo" does not log "stranger"
    And an Order never appears
