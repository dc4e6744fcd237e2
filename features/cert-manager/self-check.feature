Feature: Other reasons for a self check that never passes

  Rule: Split-horizon DNS leads it to the wrong ingress

    Source: https://github.com/cert-manager/cert-manager/issues/4286

    Background:
      Given the "hetzner/split-horizon" topology
      And in the cluster's DNS the name "shop" leads to the load balancer "private"

    @BM-5 @outage
    Scenario: The private ingress answers 404 while the public one serves the token
      When I request a certificate for "shop" over HTTP-01
      Then the Challenge for "shop" is stuck with "wrong status code '404'"
      When a pod requests the challenge URL of "shop"
      Then the response status is 404
      And the request bypassed the "private" load balancer
      When an outside client requests the challenge URL of "shop"
      Then the response status is 200
      And lblab check reports no error
      And lblab explain reports the error "self-check-failed" for "shop" with "wrong status code '404'"

    @BM-5 @cure
    Scenario: With a name server that has the public view it is issued
      Given cert-manager runs with the flags:
        | --acme-http01-solver-nameservers | ${lab.publicDns}:53 |
      When I request a certificate for "shop" over HTTP-01
      Then the certificate for "shop" is issued
      And an outside client gets "shop" over HTTPS
      And lblab check reports no error
      And lblab explain reports no error

  Rule: The solver's image cannot start

    @outage @cure
    Scenario: The failure names the image, and a new solver pod with the right one cures it
      Given the "digitalocean/traefik" topology
      And cert-manager runs with the flags:
        | --acme-http01-solver-image | ${lab.image.nginx} |
      When I request a certificate for "shop" over HTTP-01
      Then the certificate for "shop" is held up by /solver pod .* with the image .*nginx.*: CreateContainerConfigError/
      And the certificate for "shop" is held up by /Challenge .* is pending: .*HTTP-01 challenge propagation/
      And lblab explain reports the error "solver-not-started" for "shop" with "CreateContainerConfigError"
      When I restore the Deployment "cert-manager" in the namespace "cert-manager"
      And I delete the Certificate "shop"
      And a Challenge does not exist
      And I request a certificate for "shop" over HTTP-01
      Then the certificate for "shop" is issued
      And lblab check reports no error
      And lblab explain reports no error
