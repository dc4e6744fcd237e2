Feature: The operator validates the platform

  The first check that fails wins. No cluster is needed.

  Scenario Outline: <case> is Degraded
    Given this Infrastructure object:
      """
      status:
        platformStatus: <status>
      """
    Then the HTTP-01 proxy would be Degraded with "<reason>"

    Examples:
      | case                 | status                                                                                                | reason                  |
      | No platform          | {}                                                                                                    | cannot be read          |
      | Another platform     | {type: VSphere}                                                                                       | only BareMetal          |
      | No API VIP           | {type: BareMetal, baremetal: {ingressIPs: [192.0.2.6]}}                                               | apiServerInternalIPs    |
      | No ingress VIP       | {type: BareMetal, baremetal: {apiServerInternalIPs: [192.0.2.5], ingressIPs: []}}                     | ingressIPs              |
      | Equal VIPs           | {type: BareMetal, baremetal: {apiServerInternalIPs: [192.0.2.5], ingressIPs: [192.0.2.5]}}            | not needed              |
      | One VIP among others | {type: BareMetal, baremetal: {apiServerInternalIPs: [192.0.2.5, 192.0.2.7], ingressIPs: [192.0.2.7]}} | share the VIP 192.0.2.7 |

  Scenario: BareMetal with distinct VIPs is Ready
    Given this Infrastructure object:
      """yaml
      status:
        platformStatus:
          type: BareMetal
          baremetal: {apiServerInternalIPs: [192.0.2.5], ingressIPs: [192.0.2.6]}
      """
    Then the HTTP-01 proxy would be Ready
