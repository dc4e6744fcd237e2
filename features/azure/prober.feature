Feature: Azure's prober, on loopback

  Background:
    Given the "azure/plain" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol | https |
    And a backend "a" on loopback

  Scenario Outline: A chain with the flaw <flaw> takes the backend out
    Given a chain with the flaw "<flaw>"
    And the backend "a" serves the chain
    Then the load balancer finds every backend down with "<flaw>"
    And the backend "a" logs "tls handshake eof"

    Examples:
      | flaw             |
      | skid-equals-akid |
      | weak-signature   |

  Scenario Outline: A chain of <keys> keys with the flaw <flaw> passes
    Given a chain of <keys> keys with the flaw "<flaw>"
    And the backend "a" serves the chain
    Then the load balancer has 1 healthy backend

    Examples:
      | keys    | flaw              |
      | RSA     | none              |
      | Ed25519 | none              |
      | ECDSA   | self-signed       |
      | ECDSA   | leaf-without-skid |
      | ECDSA   | wrong-akid        |
      | ECDSA   | expired           |
