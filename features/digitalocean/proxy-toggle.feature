Feature: Turning PROXY off for each renewal

  This way out of the hairpin works, at a price. The balancer and the ingress cannot be switched at the same moment,
  so requests fail twice. And it must be done again for the next renewal.
  That one uses a new ACME account, since Pebble now and then reuses an old account's authorization.

  @outage
  Scenario: Requests fail in each window of mismatch, and the next renewal sticks again
    Given the "digitalocean/proxy-protocol" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    And I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued
    And the ingress Service loses the annotation "service.beta.kubernetes.io/do-loadbalancer-hostname"
    And the echo application is served as "www"
    And an outside client starts steady traffic to "http://www/"

    When the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol | false |
    Then some steady requests fail with "a closed connection"
    And the ingress logs "broken header"
    When the ingress has the configuration:
      | use-proxy-protocol | false |
    Then the steady traffic recovers

    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed

    When the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol | true |
    Then some steady requests fail with "status 400"
    When the ingress has the configuration:
      | use-proxy-protocol | true |
    Then the steady traffic recovers

    When the Issuer "http01" moves to a new ACME account
    And I force a renewal of the certificate for "shop"
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    And lblab check reports the error "proxy-hairpin"
    And lblab explain reports the error "proxy-hairpin"

  @cure
  Scenario: With the hostname annotation nothing is switched, and no request fails
    Given the "digitalocean/proxy-protocol" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    And I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued
    And the echo application is served as "www"
    And an outside client starts steady traffic to "http://www/"
    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
    And no steady request has failed
    And lblab check reports no error
    And lblab explain reports no error
