Feature: A chart of your own

  The chart brings its own ingress Deployment, host name and Let's Encrypt issuer. lblab points the issuer at Pebble.

  Background:
    Given the "own/shop" topology

  @outage
  Scenario: The chart as it is has the hairpin
    Then the Challenge for "shop.example.com" is stuck with /EOF|connection reset/
    And the ingress logs "broken header"
    And the load balancer never saw the self check
    And lblab check reports the error "proxy-hairpin"
    And lblab explain reports the error "proxy-hairpin"

  @cure
  Scenario: Its hostname value cures it
    When I install the chart "charts/shop" as "shop" with the values:
      """
      images: {nginx: "${lab.image.nginx}", traefik: "${lab.image.traefik}"}
      balancerHostname: lb.example.com
      """
    Then the certificate for "shop.example.com" is issued
    And the self check went through the load balancer
    And an outside client gets "shop.example.com" over HTTPS
    And the response body has "Welcome to the shop"
    And lblab check reports no error
    And lblab explain reports no error
