Feature: A quiet WebSocket is cut by the balancer

  In its HTTP mode the balancer ends a connection that has been idle for 50 seconds, which here last five.

  Background:
    Given the "hetzner/traefik" topology
    And the topology has the settings:
      | cloud.speed | 10 |
    And the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/protocol              | http |
      | load-balancer.hetzner.cloud/health-check-protocol | tcp  |
    And the WebSocket application is served as "chat"

  @outage
  Scenario: It ends while both sides are well
    When an outside client opens a WebSocket to "http://chat/"
    Then the WebSocket answers "hello" with "hello"
    And the open connection is ended by the other side
    And the load balancer has ended a connection as idle

  @cure
  Scenario: Pings keep it open
    When an outside client opens a WebSocket to "http://chat/" with a ping every 1s
    Then the WebSocket answers "hello" with "hello"
    And the open connection hears nothing for 12s
    And the WebSocket answers "still there?" with "still there?"
