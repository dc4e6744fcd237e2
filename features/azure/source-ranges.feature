Feature: A source range with host bits locks its clients out

  Azure's controller drops a range such as 198.51.100.2/24 as invalid, and denies all that is not listed. The Service
  syncs all the same.

  Background:
    Given the "azure/plain" topology

  @outage
  Scenario: The only range is dropped
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/azure-allowed-ip-ranges | 198.51.100.2/24 |
    Then the Service "ingress" has an event with /Warning InvalidAllowedIPRanges.*198\.51\.100\.2\/24/
    And the load balancer has 2 healthy backends
    When an outside client requests "http://shop/"
    Then the request fails with a timeout
    And lblab check reports the error "locked-out"
    And lblab explain reports the error "locked-out"

  @cure
  Scenario: The same range without its host bits admits them
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/azure-allowed-ip-ranges | 198.51.100.0/24 |
    Then the load balancer has 2 healthy backends
    When an outside client requests "http://shop/"
    Then the response status is 200
    And lblab check reports no error
    And lblab explain reports no error
