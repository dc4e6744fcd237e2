Feature: proxy-to-refusing-backend

  # Every backend refuses the connection, so no byte of a header is written.
  Scenario: proxy-to-refusing-backend
    Given the "hetzner/proxy-protocol" topology
    And I scale the Deployment "ingress" to 0
    And the load balancer finds every backend down with "refused"
    And every wait gives up after 3s
    # fails with: none has reached a backend
    Then the load balancer sends PROXY v2 on its probes
