Feature: The PROXY hairpin on DigitalOcean

  The balancer sends a PROXY header and the ingress demands it. The controller writes the balancer's address into
  the Service's status, so kube-proxy takes in-cluster traffic for that address straight to the ingress pod. It
  arrives without the header, and cert-manager's HTTP-01 self check never passes.
  Source: https://github.com/cert-manager/cert-manager/issues/466

  Background:
    Given the "digitalocean/proxy-protocol" topology

  @outage
  Scenario: The self check bypasses the balancer and is dropped
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /self check GET request.*(EOF|connection reset)/
    And the Service "ingress" has "VIP" at ".status.loadBalancer.ingress[0].ipMode"
    And the ingress logs 'broken header: "GET /.well-known/acme-challenge/'
    And the load balancer never saw the self check
    When a pod requests the challenge URL of "shop"
    Then the request fails with a closed connection
    And the request bypassed the load balancer
    When an outside client requests the challenge URL of "shop"
    Then the response status is 200
    And the request went through the load balancer
    And lblab check reports the error "proxy-hairpin"
    And lblab explain reports the error "proxy-hairpin" for "shop" with "self check GET request"
    And lblab explain reports the error "proxy-hairpin" for "shop" with "broken header"

  @cure
  Scenario: The hostname annotation keeps the self check on the balancer
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the Service "ingress" has nothing at ".status.loadBalancer.ingress[0].ip"
    And the self check went through the load balancer
    And the ACME server's validation went through the load balancer
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: One hostname annotation serves several domains
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    When I request a certificate for "shop, www" over HTTP-01
    And I request a certificate for "blog.example.test" over HTTP-01
    Then the certificate for "shop" is issued
    And the certificate for "blog.example.test" is issued
    And an outside client gets "shop" over HTTPS
    And an outside client gets "www" over HTTPS
    And an outside client gets "blog.example.test" over HTTPS and is seen with its own address
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: A DNS rewrite sends the self check through a proxy that adds the header
    Given I apply the file "manifests/hairpin-proxy.yaml"
    And in the cluster's DNS the name "shop" leads to the Service "hairpin-proxy"
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the load balancer never saw the self check
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: With PROXY off the certificate is issued, and the client's address is lost
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol | false |
    And the ingress has the configuration:
      | use-proxy-protocol | false |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS and is seen with a node's address
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: DNS-01 issues while the hairpin stands
    When I request a certificate for "shop" over DNS-01
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS and is seen with its own address
    When a pod requests "http://shop/"
    Then the request fails with a closed connection
    And the request bypassed the load balancer
    And lblab check reports the warning "proxy-hairpin"
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: A stuck Challenge recovers once the annotation is added
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    When the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    Then the certificate for "shop" is issued
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And lblab check reports no error
    And lblab explain reports no error

  Rule: A renewal validates again
    Pebble now and then reuses an account's valid authorization, whatever it is told. A new account has none.

    Background:
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
      And I request a certificate for "shop" over HTTP-01
      And the certificate for "shop" is issued
      And the Issuer "http01" moves to a new ACME account

    @outage
    Scenario: A renewal gets stuck as a first issuance does
      Given the ingress Service loses the annotation "service.beta.kubernetes.io/do-loadbalancer-hostname"
      When I force a renewal of the certificate for "shop"
      Then the Challenge for "shop" is stuck with /EOF|connection reset/
      And the ingress logs "broken header"
      And the certificate for "shop" is not renewed for 1s
      And an outside client gets "shop" over HTTPS
      And lblab check reports the error "proxy-hairpin"
      And lblab explain reports the error "proxy-hairpin" for "shop"
      And lblab explain reports the warning "cannot-renew" for "shop" with /valid for [0-9]+ more days/

    @cure
    Scenario: A renewal passes while the annotation stays
      When I force a renewal of the certificate for "shop"
      Then the certificate for "shop" is renewed
      And an outside client gets "shop" over HTTPS
      And lblab check reports no error
      And lblab explain reports no error
