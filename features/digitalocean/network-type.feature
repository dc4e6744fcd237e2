Feature: DigitalOcean's pass-through type

  REGIONAL_NETWORK, the default since controller v0.1.61, forwards packets. It has no way to send a PROXY header.
  Source: https://github.com/traefik/traefik-helm-chart/pull/1574

  Rule: It never sends PROXY

    Background:
      Given the "digitalocean/proxy-protocol" topology

    @DO-4 @outage
    Scenario: An ingress that demands the header drops every connection
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-type | REGIONAL_NETWORK |
      And the echo application is served as "shop"
      When an outside client requests "http://shop/"
      Then the request fails with a closed connection
      And the ingress logs /broken header.*while reading PROXY protocol/
      And the load balancer sends no PROXY header on its connections
      And lblab check reports the error "proxy-unsupported"
      And lblab explain reports the error "proxy-unsupported"

    @DO-4 @cure
    Scenario: The REGIONAL type sends it, and brings the hairpin along
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-type | REGIONAL |
      And the echo application is served as "shop"
      When an outside client requests "http://shop/"
      Then the client is seen with its own address
      And the load balancer sends PROXY v1 on its connections
      And lblab check reports the error "proxy-hairpin"
      And lblab explain does not report "proxy-unsupported"

  Rule: It depends on kube-proxy's rule for its address

    Background:
      Given the "digitalocean/plain" topology
      And the ingress Service loses the annotation "service.beta.kubernetes.io/do-loadbalancer-type"
      And the topology has the settings:
        | ingress.service.externalTrafficPolicy | Local |

    @outage
    Scenario: With the hostname annotation no node accepts the packets
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
      And the load balancer has 1 healthy backend
      When an outside client requests "http://shop/"
      Then the request fails with a timeout
      And the load balancer has ended a connection as backend-unreachable
      And lblab check reports the error "hostname-on-pass-through"
      And lblab explain reports the error "hostname-on-pass-through"

    @cure
    Scenario: Without it the client's address arrives, and no header is needed
      Given the load balancer has 1 healthy backend
      When an outside client requests "http://shop/"
      Then the client is seen with its own address
      And the Service "ingress" has "REGIONAL_NETWORK" at ".metadata.annotations['service.beta.kubernetes.io/do-loadbalancer-type']"
      And lblab check reports no error
      And lblab explain reports no error
