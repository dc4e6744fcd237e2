Feature: A manifest pins a certificate by its id

  A renewal at DigitalOcean keeps the certificate's name and gives it a new id. The store here is as a renewal leaves
  it, and the manifest is then applied again.
  Source: https://github.com/digitalocean/digitalocean-cloud-controller-manager/issues/573

  Background:
    Given the "digitalocean/plain" topology
    And the certificate store holds "shop-certificate"

  @outage
  Scenario: The old id names nothing
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-certificate-id | cert-0001 |
    Then the Service "ingress" has an event with /Warning SyncLoadBalancerFailed.*no certificate `cert-0001`/
    And lblab check reports the warning "pinned-certificate"
    And lblab explain reports the error "address-pending" with "no certificate `cert-0001`"

  @cure
  Scenario: The name still leads to the certificate
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-certificate-name | shop-certificate |
    When an outside client requests "https://shop/"
    Then the served certificate is the stored "shop-certificate"
    And the step 'lblab check reports the warning "pinned-certificate"' fails with "tls-bypassed"
    And lblab check reports no error
    And lblab explain does not report "pinned-certificate"
