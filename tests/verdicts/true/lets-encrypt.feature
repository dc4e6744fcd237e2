Feature: lets-encrypt

  # The ACME server is sent to a machine that redirects it, and then passes it on to the ingress.
  Scenario Outline: <outcome>
    Given this topology:
      """
      provider: hetzner
      cloud: {speed: 20}
      ingress: {kind: traefik}
      machines:
        front:
          runs: nginx
          servers: |
            server {
              listen 80;
              listen 8080;
              resolver ${lab.balancerSource} ipv6=off;
              location / { if ($http_host ~ <refused Host>) { return 400; } return <redirect>/moved$uri; }
              location ~ ^/moved(/.*) { proxy_pass http://$host$1; }
            }
      """
    And the load balancer has 2 healthy backends
    And in public DNS the name "shop" leads to the machine "front"
    And I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          server: <server>
          privateKeySecretRef: {name: account}
          solvers: [{http01: {ingress: {ingressClassName: lblab}}}]
      """
    When I request a certificate for "shop" from the "acme" issuer
    Then <verdict>

    Examples:
      | outcome                                         | server                                                 | refused Host | redirect              | verdict                                                                   |
      | Let's Encrypt sends a bare Host and takes a 302 | https://acme-v02.api.letsencrypt.org/directory         | :80          | 302 http://$host      | the certificate for "shop" is issued                                      |
      | Let's Encrypt takes no 303                      | https://acme-staging-v02.api.letsencrypt.org/directory | :80          | 303 http://$host      | a Challenge has /disallowed redirect status code 303/ at ".status.reason" |
      | Let's Encrypt goes to no other port             | https://acme-v02.api.letsencrypt.org/directory         | :80          | 302 http://$host:8080 | a Challenge has /80 and 443 are supported, not 8080/ at ".status.reason"  |
      | Another server does both                        | ${lab.acmeServer}                                      | none         | 303 http://$host:8080 | the certificate for "shop" is issued                                      |

  Scenario: Let's Encrypt validates through the balancer, and issues for no private name
    Given the "hetzner/traefik" topology
    And I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: acme}
      spec:
        acme:
          server: https://acme-v02.api.letsencrypt.org/directory
          privateKeySecretRef: {name: account}
          solvers: [{http01: {ingress: {ingressClassName: lblab}}}]
      """
    When I request a certificate for "shop" from the "acme" issuer
    Then the certificate for "shop" is issued
    And the ACME server's validation went through the load balancer
    When I request a certificate for "shop.${lab.namespace}.svc" from the "acme" issuer
    Then an Order has /rejectedIdentifier.*forbidden by policy/ at ".status.reason"
