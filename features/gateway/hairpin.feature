@gateway
Feature: The PROXY hairpin through a Gateway

  Gateway API changes how the solver is routed, and not the way that the self check takes. kube-proxy still captures
  the balancer's address, so the request arrives without the header that the proxy in front demands.

  Background:
    Given the "digitalocean/proxy-protocol" topology
    And the topology has the settings:
      | ingress.gateway | {} |

  @outage
  Scenario: The self check is dropped, though the Gateway has taken the solver's route
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    And the ingress logs "broken header"
    And the load balancer never saw the self check
    And an Ingress does not exist
    When an outside client requests the challenge URL of "shop"
    Then the response status is 200
    And lblab check reports the error "proxy-hairpin"
    And lblab explain reports the error "proxy-hairpin"

  @cure
  Scenario: With the hostname annotation the self check stays on the balancer
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And an Ingress does not exist
    And lblab check reports no error
    And lblab explain reports no error
