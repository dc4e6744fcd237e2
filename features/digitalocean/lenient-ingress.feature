Feature: A lenient ingress hides the hairpin

  Traefik serves a connection that has no PROXY header. The self check still bypasses the balancer, and passes.

  @cure
  Scenario: The certificate is issued although the balancer never sees the self check
    Given the "digitalocean/traefik" topology
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the load balancer never saw the self check
    And an outside client gets "shop" over HTTPS and is seen with its own address
    When a pod requests "https://shop/"
    Then the response status is 200
    And the request bypassed the load balancer
    And lblab check reports no error
