Feature: lblab's other applications behind HAProxy Technologies' controller

  Scenario: gRPC and WebSockets pass
    Given the "haproxy" topology
    And the gRPC application is served as "api"
    And the WebSocket application is served as "chat"
    And a self-signed issuer "own"
    And I request a certificate for "api" from the "own" issuer
    And the certificate for "api" is issued
    When an outside client checks the gRPC health of "https://api/"
    Then the gRPC health is SERVING
    When an outside client opens a WebSocket to "http://chat/"
    Then the WebSocket answers "hello" with "hello"
