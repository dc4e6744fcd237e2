Feature: TLS ends at DigitalOcean's balancer

  Giving the balancer a certificate makes it decrypt. It does not change the port that the traffic goes to.
  Source: https://github.com/kubernetes/ingress-nginx/issues/918

  Background:
    Given the "digitalocean/plain" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-protocol       | https     |
      | service.beta.kubernetes.io/do-loadbalancer-http-ports     | 80        |
      | service.beta.kubernetes.io/do-loadbalancer-certificate-id | cert-0001 |
    And the certificate store holds "cert-0001"

  @DO-3 @outage
  Scenario: Decrypted traffic is sent to the ingress's TLS port
    Given the topology has the settings:
      | ingress.kind | nginx |
    And the echo application is served as "shop"
    When an outside client requests "https://shop/"
    Then the response status is 400
    And the response body has "The plain HTTP request was sent to HTTPS port"
    And the served certificate is the stored "cert-0001"
    And lblab check reports the error "plain-http-to-tls-port"
    And lblab explain reports the error "plain-http-to-tls-port"

  @DO-3 @cure
  Scenario: Port 443 leads to the ingress's plain port
    Given the topology has the settings:
      | ingress.kind                     | nginx |
      | ingress.service.https.targetPort | http  |
    And the echo application is served as "shop"
    When an outside client requests "https://shop/"
    Then the response status is 200
    And the served certificate is the stored "cert-0001"
    And lblab check reports no error
    And lblab explain reports no error

  @outage
  Scenario: In-cluster clients bypass the termination and meet plain HTTP
    When an outside client requests "https://shop/"
    Then the response body has "x-forwarded-proto: https"
    When a pod requests "https://shop/"
    Then the request fails with a TLS error
    And the request bypassed the load balancer
    And lblab check reports the warning "tls-bypassed"
    And lblab explain reports the warning "tls-bypassed"

  @cure
  Scenario: With the hostname annotation they get the balancer's certificate too
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    When a pod requests "https://shop/"
    Then the response body has "x-forwarded-proto: https"
    And the served certificate is the stored "cert-0001"
    And the request went through the load balancer
    And lblab check reports no error
    And lblab explain does not report "tls-bypassed"
