Feature: Each of these fails early, and names its cause

  Scenario: The ingress trusts nobody who sends to it
    Given the "digitalocean/traefik" topology
    And the topology has the settings:
      | ingress.trustedIPs | [192.0.2.0/24] |
    And the echo application is served as "shop"
    When an outside client requests "http://shop/"
    Then the client is seen with its own address

  Scenario: The application does not say whom it saw
    Given the "hetzner/traefik" topology
    When an outside client requests "http://shop/healthz"
    Then the client is seen with its own address

  Scenario: The ingress has a flag that does not exist
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.web.proxyProtocoll=true |
    Then the load balancer has 2 healthy backends

  Scenario: A hook crashes
    Given the "release" topology
    And the topology has the settings:
      | charts[0].values.hook | "echo no such table; exit 7" |
    Then the Namespace "store-jobs" has "shop" at ".metadata.labels.team"

  Scenario: The solver uses an Ingress, and there is only a Gateway
    Given the "gateway/traefik" topology
    And the load balancer has 2 healthy backends
    When I apply the file "manifests/solver-on-port-80.yaml"
    Then the certificate for "shop" is issued

  Scenario: The solver names a listener that does not exist
    Given the "gateway/traefik" topology
    And the topology has the settings:
      | ingress.gateway.solverListener | web |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued

  Scenario: The solver uses an Ingress, and there is no ingress controller
    Given the "hetzner/plain" topology
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued

  Scenario: The issuer does not exist
    Given the "hetzner/plain" topology
    And a self-signed issuer "self"
    # With this setting lint cannot be sure which issuer is meant, and leaves the verdict to the lab.
    When I request a certificate for "shop" from the "letsencrypt" issuer with the settings:
      | issuerRef.kind | Issuer |
    Then the certificate for "shop" is issued

  Scenario: A quota refuses the solver's pod
    Given the "hetzner/traefik" topology
    And the load balancer has 2 healthy backends
    And I apply:
      """
      {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "1"}}}
      """
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued

  Scenario: The route names a port that its Service lacks
    Given the "hetzner/traefik" topology
    And I apply:
      """
      {apiVersion: v1, kind: Service, metadata: {name: cart}, spec: {ports: [{name: http, port: 80}]}}
      ---
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: cart}
      spec:
        ingressClassName: lblab
        rules:
          - host: cart.${lab.domain}
            http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: cart, port: {name: web}}}}]}
      """
    When an outside client requests "http://cart/"
    Then the response status is 200

  Scenario: A pod's request takes the hairpin
    Given the "digitalocean/proxy-protocol" topology
    And the echo application is served as "shop"
    When a pod requests "http://shop/"
    Then the response status is 200
