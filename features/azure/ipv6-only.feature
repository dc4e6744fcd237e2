@ipv6
Feature: A cluster that has only IPv6

  Background:
    Given the "azure/ingress" topology
    And the topology has the settings:
      | cluster.ipFamily                      | ipv6  |
      | ingress.service.externalTrafficPolicy | Local |

  Scenario: Its names have no A record, and every issuer works
    Given a Vault issuer "vault"
    When I request a certificate for "shop" over HTTP-01
    And I request a certificate for "blog" over DNS-01
    And I request a certificate for "inner" from the "vault" issuer
    Then the certificate for "shop" is issued
    And the certificate for "blog" is issued
    And the certificate for "inner" is issued
    And an outside client gets "shop" over HTTPS and is seen with its own address
    And the response body has "client: ${lab.outsideClientIPv6}"
    And a pod gets "blog" over HTTPS
    When an outside client requests "http://shop/" over IPv4
    Then the request fails with no DNS answer
