Feature: The solver still names the old ingress class

  The routes have moved to Traefik and nginx is gone, but the issuer was left as it was.

  Scenario Outline: <outcome>
    Given the "hetzner/traefik" topology
    And the load balancer has 2 healthy backends
    And I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: letsencrypt}
      spec:
        acme:
          server: https://acme-v02.api.letsencrypt.org/directory
          privateKeySecretRef: {name: letsencrypt-account}
          solvers: [{http01: {ingress: {ingressClassName: <class>}}}]
      """
    When I request a certificate for "shop" from the "letsencrypt" issuer
    Then the certificate for "shop" is <verdict>
    And lblab check reports <prediction>
    And lblab explain reports <prediction>

    @outage
    Examples:
      | outcome                   | class | verdict                                                            | prediction                |
      | Nothing serves the solver | nginx | held up by 'wants the ingress class "nginx", which does not exist' | the error "missing-class" |

    @cure
    Examples:
      | outcome                         | class | verdict | prediction |
      | With the new class it is issued | lblab | issued  | no error   |
