Feature: default-in-a-service-name

  # In a real cluster the alias leads to the Service. The lab moves the Service out of default, so the name must follow.
  Scenario: default-in-a-service-name
    Given the "hetzner/traefik" topology
    And I apply:
      """
      {apiVersion: v1, kind: Service, metadata: {name: alias, namespace: default}, spec: {type: ExternalName, externalName: echo.default.svc.cluster.local}}
      """
    And the Service "echo" in the namespace "default" has "echo" at ".metadata.name"
    When a pod requests "http://alias.${lab.namespace}.svc.cluster.local/"
    Then the response status is 200
