Feature: A success is one that a real client would call so

  Background:
    Given the "hetzner/plain" topology
    And a backend "a" on loopback

  Scenario Outline: A chain with the flaw <flaw> gives a status, and no success
    Given a chain with the flaw "<flaw>"
    And the backend "a" serves the chain
    When an outside client requests "https://<host>/"
    Then the response status is 200
    And the step 'the request succeeds' fails with "<cause>" after a wait of 1s
    And the step 'an outside client keeps a connection to "https://<host>/" open' fails with "a refused certificate"
    When an outside client sends 3 requests to "https://<host>/"
    Then the step 'all of the requests succeed' fails with "3 × a refused certificate"
    And the step 'none of the requests fail with a TLS error' fails with "3 that do not show it"
    When clients do not verify certificates
    Then the request succeeds

    Examples:
      | flaw    | host          | cause           |
      | expired | a             | expired         |
      | gap     | a             | UnknownIssuer   |
      | none    | a.example.com | the leaf is for |

  Scenario: A sound chain that a step has supplied verifies
    Given a chain with the flaw "none"
    And the backend "a" serves the chain
    When an outside client requests "https://a/"
    Then the request succeeds
