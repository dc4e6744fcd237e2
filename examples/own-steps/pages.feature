Feature: A step of our own

  Scenario: The shop's pages answer
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    Then these pages answer:
      | /     | 200 |
      | /cart | 200 |
