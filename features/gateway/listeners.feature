@gateway
Feature: Certificates for a Gateway's listeners

  Background:
    Given the "gateway/traefik" topology

  @outage
  Scenario: The solver names a listener that the Gateway lacks
    Given the topology has the settings:
      | ingress.gateway.solverListener | web |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is held up by /the listener "web" of the Gateway \S+, which does not exist/
    And lblab check reports the error "solver-not-served"
    And lblab explain reports the error "solver-not-served"

  @cure
  Scenario: It names the listener on port 80
    Given the topology has the settings:
      | ingress.gateway.solverListener | http |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS
    And lblab check reports no error
    And lblab explain reports no error

  @outage
  Scenario: The entry point's redirect outranks the solver's route
    Given the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.web.http.redirections.entryPoint.to=:443 |
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with "wrong status code '404'"
    When an outside client requests the challenge URL of "shop"
    Then the response status is 301
    And lblab check reports the error "solver-not-served"
    And lblab explain reports the error "solver-not-served"

  @cure
  Scenario: With a low priority for the redirect the route wins
    Given the topology has the settings:
      | ingress.traefikArgs[0] | --entryPoints.web.http.redirections.entryPoint.to=:443    |
      | ingress.traefikArgs[1] | --entryPoints.web.http.redirections.entryPoint.priority=1 |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And lblab check reports no error
    And lblab explain reports no error

  Scenario: cert-manager makes the Certificate of an annotated Gateway, for the host of its listener
    When I apply the file "manifests/gateway.yaml"
    Then the certificate for "store.example.com" is issued
    And the Certificate "store-tls" has "Gateway" at ".metadata.ownerReferences[0].kind"
    And an outside client gets "store.example.com" over HTTPS

  Scenario: gRPC and WebSockets pass a listener that ends TLS
    Given the gRPC application is served as "api"
    And the WebSocket application is served as "chat"
    And a self-signed issuer "self"
    And I request a certificate for "api" from the "self" issuer
    And I request a certificate for "chat" from the "self" issuer
    When an outside client checks the gRPC health of "https://api/"
    Then the gRPC health is SERVING
    When an outside client opens a WebSocket to "https://chat/"
    Then the WebSocket answers "hello" with "hello"
