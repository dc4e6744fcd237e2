@udp
Feature: A DNS server behind each provider, with port 53 on TCP and UDP

  Scenario Outline: DigitalOcean's type <type> carries the queries
    Given this topology:
      """
      provider: digitalocean
      cloud: {speed: 20, controllerEnv: {DEFAULT_LB_TYPE: <type>}}
      manifests: [manifests/name-server.yaml]
      ingress: {kind: own, name: names}
      """
    When an outside client asks "names" for the A records of "ns.lblab.test"
    Then the response body has "A: ${lab.publicDns}"
    And the request went through the load balancer

    Examples:
      | type             |
      | REGIONAL_NETWORK |
      | REGIONAL         |

  Scenario: Scaleway drops the UDP port
    Given this topology:
      """
      provider: scaleway
      cloud: {speed: 20}
      manifests: [manifests/name-server.yaml]
      ingress: {kind: own, name: names}
      """
    Then the load balancer has 2 healthy backends
    When an outside client asks "names" for the A records of "ns.lblab.test"
    Then the request fails with a timeout
    And lblab check reports the warning "port-dropped"

  Scenario: AWS's built-in controller refuses UDP beside TCP
    Given this topology:
      """
      provider: aws
      cloud: {awsController: built-in}
      manifests: [manifests/name-server.yaml]
      ingress: {kind: own, name: names}
      """
    Then the Service "names" has an event with /SyncLoadBalancerFailed.*UDP/
    And the load balancer does not exist
    And lblab check reports the error "rejected-value"
