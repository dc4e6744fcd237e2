Feature: every-refusal-arrives

  # kube-proxy refuses with an ICMP message. By default Linux sends one client six of them, and then one a second.
  Scenario: A Service without endpoints refuses each of many requests
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      {apiVersion: v1, kind: Service, metadata: {name: site}, spec: {selector: {app: site}, ports: [{port: 80}]}}
      """
    When a pod requests "http://site.${lab.namespace}.svc.cluster.local/"
    Then the request fails with a refused connection
    When a pod sends 30 requests to "http://site.${lab.namespace}.svc.cluster.local/"
    Then all of the requests fail with a refused connection
