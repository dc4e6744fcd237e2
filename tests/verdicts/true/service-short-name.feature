Feature: service-short-name

  # A pod's search list makes NAME.NAMESPACE.svc and NAME.NAMESPACE the Service echo, which answers 200.
  Scenario: service-short-name
    Given the "hetzner/traefik" topology
    And a pod requests "http://echo.${lab.namespace}.svc.cluster.local/"
    And the response status is 200
    And every wait gives up after 30s
    When a pod requests "http://echo.${lab.namespace}.svc/"
    Then the response status is 200
    When a pod requests "http://echo.${lab.namespace}/"
    Then the response status is 200
