Feature: A step of our own

  Scenario: The shop's pages answer
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    Then these pages answer:
      | /     | 200 |
      | /cart | 200 |

  Scenario: A session survives the loss of its backend
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And a backend "b" on loopback
    When "a customer" signs in
    And that backend is drained
    Then another backend takes over
