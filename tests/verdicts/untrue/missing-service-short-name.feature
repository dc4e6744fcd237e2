Feature: missing-service-short-name

  Scenario: There is no Service of that name, and the lab makes no record for it
    Given the "hetzner/plain" topology
    And the Service "payments" does not exist
    When a pod requests "http://payments.${lab.namespace}.svc/"
    And every wait gives up after 3s
    # fails with: no DNS answer
    Then the response status is 200
