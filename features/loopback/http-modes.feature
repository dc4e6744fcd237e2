Feature: A balancer that reads HTTP, on loopback

  Background:
    Given the "digitalocean/plain" topology
    And the topology has the settings:
      | cloud.speed | 30 |
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-protocol       | http      |
      | service.beta.kubernetes.io/do-loadbalancer-certificate-id | cert-0001 |
    And the certificate store holds "cert-0001"
    And a backend "a" on loopback

  Scenario: It ends TLS and says how the request came
    When an outside client requests "https://shop/" with the headers:
      | X-Forwarded-For | 192.0.2.9 |
    Then the served certificate is the stored "cert-0001"
    And the response body has "x-forwarded-for: 192.0.2.9, 127.0.0.1"
    And the response body has "x-forwarded-proto: https"
    And the response body has "x-forwarded-port: 443"
    When I take the chain that was served
    Then the strict profile accepts the chain

  Scenario: It redirects to HTTPS
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-redirect-http-to-https | true |
    When an outside client requests "http://shop/cart?item=1"
    Then the response status is 307
    And the response header "Location" has "https://shop.${lab.domain}/cart?item=1"
    When an outside client requests "http://shop/cart?item=1" following redirects
    Then the response body has "path: /cart?item=1"
    And the request is redirected 1 time

  Scenario: It answers 503 with no healthy backend
    Given the load balancer has 1 healthy backend
    When the load balancer fails its probes of "a"
    And an outside client requests "http://shop/"
    Then the response status is 503
    And the load balancer has ended a connection as no-backend

  Scenario: It closes an idle connection
    Given the load balancer has 1 healthy backend
    And every wait gives up after 30s
    When an outside client keeps a connection to "http://shop/" open
    Then the open connection is ended by the other side
    And a request on the open connection fails with a closed connection

  Scenario Outline: With the <rule> <value>, <outcome>
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-<rule> | <value> |
    When an outside client requests "http://shop/"
    Then <outcome>

    Examples:
      | rule        | value             | outcome                                    |
      | allow-rules | cidr:127.0.0.0/8  | the response status is 200                 |
      | allow-rules | cidr:192.0.2.0/24 | the request fails with a closed connection |
      | deny-rules  | ip:127.0.0.1      | the request fails with a closed connection |
      | deny-rules  | ip:192.0.2.1      | the response status is 200                 |

  Scenario: Source ranges replace the allow rules
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-allow-rules | cidr:127.0.0.0/8 |
    And the topology has the settings:
      | ingress.service.loadBalancerSourceRanges | [192.0.2.0/24] |
    When an outside client requests "http://shop/"
    Then the request fails with a closed connection
    And the load balancer has ended a connection as denied
