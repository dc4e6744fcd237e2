Feature: Lines with several optional parts

  lblab lint accepts each of these, so the language server must too. They are never run.

  Scenario: Optional parts come in any order
    Given the "hetzner/plain" topology
    And the echo application is served as "shop"
    When a pod requests "http://shop/" over HTTP/2 over IPv4 following redirects
    And the node 'worker' requests "http://shop/a(b)" following redirects over IPv4 over HTTP/2 with the headers:
      | Accept | text/plain |
    Then the response status is 200 within 10s
    And the Service "ingress" does not log /a\/b/ for 3s within 10s
    And the Service "ingress" does not log "say \"no\"" within 10s for 3s
    And the load balancer finds every backend down with "refused" within 2 minutes
