Feature: internal-balancer

  Scenario Outline: Only the nodes' network reaches an internal <kind>
    Given this topology:
      """
      provider: <provider>
      cloud: {speed: 20}
      ingress: {kind: direct, service: {annotations: {<annotations>}}}
      machines: {office: {runs: nothing}}
      """
    When the machine "office" requests "http://shop/"
    Then the response status is 200
    And the request went through the load balancer
    When a pod requests "http://shop/"
    Then the response status is 200
    When an outside client requests "http://shop/"
    Then the request fails with a timeout

    Examples:
      | kind                  | provider     | annotations                                                  |
      | proxy                 | scaleway     | service.beta.kubernetes.io/scw-loadbalancer-private: "true"  |
      | pass-through balancer | digitalocean | service.beta.kubernetes.io/do-loadbalancer-network: INTERNAL |
