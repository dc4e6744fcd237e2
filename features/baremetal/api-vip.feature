Feature: HTTP-01 for the API name on baremetal

  The API name points at a VIP on which nothing serves port 80. The cure carries that port to the ingress VIP, with
  nftables or, in an earlier design, a reverse proxy. lblab models what the operator puts on the nodes, not OpenShift.
  Source: https://github.com/openshift/enhancements/pull/1929

  Background:
    Given the "baremetal/vips" topology

  @outage
  Scenario: The API name is refused while an apps name is issued
    Given the API VIP is held by the node "control-plane"
    And the ingress VIP is held by the node "worker2"
    When I request a certificate for "api" over HTTP-01
    And I request a certificate for "apps" over HTTP-01
    Then the Challenge for "api" is stuck with "${lab.apiVip}:80: connect: connection refused"
    And lblab explain reports the error "self-check-failed" for "api" with "connection refused"
    And the certificate for "apps" is issued
    And an outside client gets "apps" over HTTPS and is seen with its own address

  @cure
  Scenario: With the DNAT it is issued, every path passes, and 6443 is untouched
    Given the API VIP is held by the node "control-plane"
    And the HTTP-01 proxy is installed as DNAT and masquerade
    When I request a certificate for "api" over HTTP-01
    Then the certificate for "api" is issued
    And lblab explain reports no error
    When an outside client requests "http://api/healthz"
    Then the response status is 200
    When an outside client requests "https://api:6443/version"
    Then the response body has "gitVersion"

  @cure
  Scenario: With the reverse proxy it is issued, other paths are rejected, and 6443 is untouched
    Given the API VIP is held by the node "control-plane"
    And the HTTP-01 proxy is installed as a reverse proxy
    When I request a certificate for "api" over HTTP-01
    Then the certificate for "api" is issued
    And lblab explain reports no error
    When an outside client requests "http://api/healthz"
    Then the response status is 403
    When an outside client requests "https://api:6443/version"
    Then the response body has "gitVersion"

  Scenario: The reverse proxy's port can be set
    Given the HTTP-01 proxy is installed as a reverse proxy on port 9000
    When an outside client requests "http://api:9000/"
    Then the response status is 403
    When an outside client requests "http://api/.well-known/acme-challenge/unknown"
    Then the response status is 404
    When an outside client requests "http://api:8888/"
    Then the request fails with a refused connection

  Scenario: Loading twice is safe, and removal restores the failure
    Given the HTTP-01 proxy is installed as DNAT and masquerade
    When the HTTP-01 proxy is installed as DNAT and masquerade
    Then every API node has the proxy's rules 1 time
    When an outside client requests "http://api/healthz"
    Then the response status is 200
    When the HTTP-01 proxy is removed
    Then every API node has the proxy's rules 0 times
    When an outside client requests "http://api/healthz"
    Then the request fails with a refused connection

  Scenario: Issuance works after the API VIP fails over
    Given the HTTP-01 proxy is installed as DNAT and masquerade
    And the API VIP is held by the node "control-plane"
    When keepalived for the API VIP is stopped on the node "control-plane"
    Then the API VIP is held by the node "worker"
    When I request a certificate for "api" over HTTP-01
    Then the certificate for "api" is issued

  Scenario: Issuance works after the holder reboots
    Given the topology has the settings:
      | baremetal.apiNodes | [worker] |
    And the HTTP-01 proxy is installed as DNAT and masquerade
    And the API VIP is held by the node "worker"
    When the node "worker" is rebooted
    Then the API VIP is held by the node "worker"
    And every API node has the proxy's rules 1 time
    When I request a certificate for "api" over HTTP-01
    Then the certificate for "api" is issued

  Rule: The masquerade brings the answer back the way that the request went

    Background:
      Given the topology has the settings:
        | machines.neighbour.runs | nothing |
      And the API VIP is held by the node "control-plane"

    @outage
    Scenario: Without it a client on the nodes' subnet gets no answer
      Given the HTTP-01 proxy is installed as DNAT alone
      When the machine "neighbour" requests "http://apps/healthz"
      Then the response status is 200
      When the machine "neighbour" requests "http://api/healthz"
      Then the request fails with a timeout
      And every API node has the proxy's rules 1 time

    @cure
    Scenario: With it that client is served, and is seen as the forwarding node
      Given the HTTP-01 proxy is installed as DNAT and masquerade
      And the echo application is served as "api"
      When the machine "neighbour" requests "http://api/"
      Then the response status is 200
      And the client is seen with a node's address
