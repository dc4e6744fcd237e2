@kubernetes>=1.30
Feature: The balancer and the ingress disagree about PROXY

  Each direction has its own symptom.
  Sources: https://github.com/vitobotta/hetzner-k3s/issues/241
  https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/876

  Background:
    Given the "hetzner/proxy-protocol" topology

  @HZ-1 @outage
  Scenario: Sent but not expected gives 400
    Given the ingress has the configuration:
      | use-proxy-protocol | false |
    And the echo application is served as "shop"
    When an outside client requests "http://shop/"
    Then the response status is 400
    And the response body has "nginx"
    And the load balancer sends PROXY v2 on its connections
    And lblab check reports the error "proxy-not-expected"
    And lblab explain reports the error "proxy-not-expected"

  @outage
  Scenario: Expected but not sent closes the connection
    Given the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/uses-proxyprotocol | false |
    And the echo application is served as "shop"
    And the load balancer has 2 healthy backends
    When an outside client requests "http://shop/"
    Then the request fails with a closed connection
    And the ingress logs 'broken header: "GET /'
    And the load balancer sends no PROXY header on its connections
    And lblab check reports the error "proxy-not-sent"
    And lblab explain reports the error "proxy-not-sent"

  @HZ-1 @cure
  Scenario: Sent and expected shows the client's address
    Given the echo application is served as "shop"
    When an outside client requests "http://shop/"
    Then the response status is 200
    And the client is seen with its own address
    And lblab check reports no error
    And lblab explain reports no error

  Rule: A missing annotation means "leave it alone"

    The fault lies in the order of the edits and not in the manifests, so a check of those cannot see it.

    Background:
      Given the echo application is served as "shop"
      And an outside client requests "http://shop/"
      And the client is seen with its own address

    @HZ-2 @outage
    Scenario: Removing the annotation leaves PROXY on
      When the ingress Service loses the annotation "load-balancer.hetzner.cloud/uses-proxyprotocol"
      And the ingress has the configuration:
        | use-proxy-protocol | false |
      And an outside client requests "http://shop/"
      Then the response status is 400
      And the load balancer sends PROXY v2 on its connections
      And lblab check reports no error

    @HZ-2 @cure
    Scenario: Setting it to false turns PROXY off
      When the ingress Service has the annotations:
        | load-balancer.hetzner.cloud/uses-proxyprotocol | false |
      And the ingress has the configuration:
        | use-proxy-protocol | false |
      And an outside client requests "http://shop/"
      Then the response status is 200
      And the load balancer sends no PROXY header on its connections
      And lblab check reports no error
      And lblab explain reports no error
