Feature: Objects that an operator makes

  Scenario: Its Service is the ingress's, its pod gets an image, and its issuer calls only the lab
    Given this topology:
      """
      provider: hetzner
      cloud: {speed: 60}
      ingress: {kind: own, name: proxy-*, namespace: operated}
      """
    When an outside client requests "http://shop/"
    Then the response body has "made by an operator"
    And the ingress logs "started"
    And the Issuer "theirs" in the namespace "operated" has the condition "Ready"
    And the Issuer "theirs" in the namespace "operated" has nothing at "..route53"
