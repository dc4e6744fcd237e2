Feature: steady-while-a-pod-stops

  # The only pod goes on serving for 6 s after its deletion.
  Scenario: steady-while-a-pod-stops
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: site, labels: {app: site}}
      spec:
        terminationGracePeriodSeconds: 7
        containers:
          - name: a
            image: ${lab.image.nginx}
            command: [sh, -c, 'echo "daemon off; pid /tmp/p; events {} http { access_log off; server { return 200; } }" >/tmp/c; exec nginx -c /tmp/c']
            lifecycle: {preStop: {sleep: {seconds: 6}}}
      ---
      {apiVersion: v1, kind: Service, metadata: {name: site}, spec: {selector: {app: site}, ports: [{port: 80}]}}
      """
    And a pod starts steady traffic to "http://site.${lab.namespace}.svc.cluster.local/"
    When I delete the Pod "site"
    # The first lost request meets nginx as it stops, a pod without a network, or a Service without endpoints.
    # fails with: a closed connection
    # fails with: a timeout
    # fails with: a refused connection
    Then no steady request has failed
