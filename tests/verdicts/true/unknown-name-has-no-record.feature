Feature: unknown-name-has-no-record

  # No object and no step gives this name a record.
  Scenario: unknown-name-has-no-record
    Given the "hetzner/plain" topology
    When an outside client requests "http://retired.example.com/"
    Then the request fails with no DNS answer
