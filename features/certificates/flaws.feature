Feature: The two profiles on every flaw

  The azure profile holds only what is known of Azure. The strict one adds lblab's reading of RFC 5280.

  Scenario Outline: Both accept a chain of <keys> keys with the flaw <flaw>
    Given a chain of <keys> keys with the flaw "<flaw>"
    Then the azure profile accepts the chain
    And the strict profile accepts the chain

    Examples:
      | keys    | flaw              |
      | RSA     | none              |
      | ECDSA   | none              |
      | Ed25519 | none              |
      | ECDSA   | self-signed       |
      | ECDSA   | leaf-without-skid |

  Scenario Outline: Both reject a chain of <keys> keys with the flaw <flaw>
    Given a chain of <keys> keys with the flaw "<flaw>"
    Then the azure profile rejects the chain for "<flaw>" with <cause>
    And the strict profile rejects the chain for "<flaw>"

    Examples:
      | keys    | flaw             | cause                                  |
      | RSA     | skid-equals-akid | /SKID [0-9A-F:]{59} equal to its AKID/ |
      | ECDSA   | skid-equals-akid | "although it is not self-signed"       |
      | Ed25519 | skid-equals-akid | "although it is not self-signed"       |
      | RSA     | weak-signature   | "sha1WithRSAEncryption"                |

  Scenario Outline: Only the strict profile rejects the flaw <flaw>
    Given a chain with the flaw "<flaw>"
    Then the azure profile accepts the chain
    But the strict profile rejects the chain for "<flaw>" with <cause>

    Examples:
      | flaw                          | cause                                      |
      | missing-akid                  | "has no AKID"                              |
      | wrong-akid                    | /AKID [0-9A-F:]+, but .* SKID is [0-9A-F]/ |
      | ca-without-skid               | "is a CA and has no SKID"                  |
      | intermediate-skid-equals-akid | "equal to its AKID"                        |
      | wrong-order                   | "at position 3 instead of 2"               |
      | gap                           | "CN=lblab intermediate, which is not in"   |
      | issuer-not-ca                 | "which is not a CA"                        |
      | bad-signature                 | "did not make"                             |
      | expired                       | "expired at"                               |
      | not-yet-valid                 | "is valid from"                            |
