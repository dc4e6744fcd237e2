@DO-2
Feature: Health checks carry a PROXY header to kube-proxy

  Controllers v0.1.51 to v0.1.53 moved the default check to kube-proxy, and left the balancer's PROXY setting on it.
  Source: https://github.com/digitalocean/digitalocean-cloud-controller-manager/pull/739

  Background:
    Given the "digitalocean/proxy-protocol" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |

  @outage
  Scenario: kube-proxy answers 400 and every node is taken out
    Given the topology has the settings:
      | cloud.controller | v0.1.53 |
    And the echo application is served as "shop"
    Then the load balancer finds every backend down with "status 400"
    And the load balancer sends PROXY v1 on its probes
    When an outside client requests "http://shop/"
    Then the request fails with a closed connection
    And the load balancer has ended a connection as no-backend
    And lblab check reports the error "probe-gets-proxy"
    And lblab explain reports the error "probe-gets-proxy"

  @cure
  Scenario: The next controller sends plain checks, and connections keep their header
    Given the topology has the settings:
      | cloud.controller | v0.1.54 |
    And the echo application is served as "shop"
    Then the load balancer has 2 healthy backends
    And the load balancer sends no PROXY header on its probes
    When an outside client requests "http://shop/"
    Then the client is seen with its own address
    And the load balancer sends PROXY v1 on its connections
    And lblab check reports no error
    And lblab explain reports no error
