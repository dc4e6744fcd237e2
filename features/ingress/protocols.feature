Feature: HTTP/2, gRPC and WebSockets through a balancer

  A balancer that ends TLS speaks HTTP/1.1 to the ingress, whatever it speaks to the client. gRPC needs HTTP/2 all the
  way, for its trailers.

  Background:
    Given the "digitalocean/plain" topology
    And the topology has the settings:
      | ingress.kind | traefik |

  Rule: The balancer ends TLS

    Background:
      Given the topology has the settings:
        | ingress.service.https.targetPort | http |
      And the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-certificate-id | cert-0001 |
      And the certificate store holds "cert-0001"

    Scenario: An HTTPS port passes WebSockets, and offers no HTTP/2
      Given the WebSocket application is served as "chat"
      When an outside client opens a WebSocket to "https://chat/"
      Then the WebSocket answers "hello" with "hello"
      When an outside client requests "https://chat/" over HTTP/2
      Then the request fails with no HTTP/2

    @outage
    Scenario: An HTTP/2 port serves pages, and breaks gRPC
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-http2-ports | 443 |
      And the echo application is served as "shop"
      And the gRPC application is served as "api"
      When an outside client requests "https://shop/" over HTTP/2
      Then the response status is 200
      And the served certificate is the stored "cert-0001"
      When an outside client checks the gRPC health of "https://api/"
      Then the request fails with a gRPC error
      And the step 'the gRPC health is SERVING' fails with "HTTP status 200 with no grpc-status" after a wait of 3s

  Rule: The balancer passes TLS on

    @cure
    Scenario: An HTTP/2 port with passthrough serves both
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-tls-passthrough | true |
        | service.beta.kubernetes.io/do-loadbalancer-http2-ports     | 443  |
      And the echo application is served as "shop"
      And the gRPC application is served as "api"
      When an outside client requests "https://shop/" over HTTP/2
      Then the response status is 200
      When an outside client checks the gRPC health of "https://api/"
      Then the gRPC health is SERVING
      When an outside client checks the gRPC health of "https://api/" for the service "down"
      Then the gRPC health is NOT_SERVING

    Scenario: nginx passes WebSockets on both of its ports
      Given the topology has the settings:
        | ingress.kind | nginx |
      And the WebSocket application is served as "chat"
      When an outside client requests "http://chat/" over a WebSocket
      Then the response status is 101
      When an outside client requests "https://chat/" over a WebSocket
      Then the response status is 101
