Feature: The shop, as first-draft.feature reads after following lint's hints

  Background:
    Given the "shop" topology

  Scenario: Visitors get a valid certificate for both names
    When I request a certificate for "shop, www" over HTTP-01
    Then the certificate for "shop" is issued within 2 minutes
    And the certificate for "shop" is valid for at least 30 days
    And the certificate for "shop" covers "www"
    When an outside client requests "https://www/"
    Then the response status is 200

  Scenario: Plain HTTP goes to HTTPS
    Given the topology has the settings:
      | ingress.redirectToHttps | true |
    And I request a certificate for "shop" over HTTP-01
    When an outside client requests "http://shop/cart"
    Then the response status is 308
    And the request is redirected to "https://shop/cart"
    And the response header "Location" has "https://"

  Scenario: A renewal is not noticed by customers
    Given I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued
    And an outside client starts steady traffic to "https://shop/"
    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
    When an outside client requests "https://shop/"
    Then the served certificate is the one issued for "shop"
    And no steady request has failed

  # Kubernetes sends requests to the pods of a lost node until it marks the node NotReady, which takes over 30 seconds.
  # So the shop needs a pod on each node, and each node must keep its requests to itself.
  Scenario: The shop survives the loss of a server
    Given the topology has the settings:
      | ingress.replicas                      | 2     |
      | ingress.service.externalTrafficPolicy | Local |
    And the echo application is served as "shop"
    And I scale the Deployment "echo" to 2
    And I patch the Service "echo" with:
      """
      metadata: {annotations: {traefik.ingress.kubernetes.io/service.nativelb: "true"}}
      spec: {internalTrafficPolicy: Local}
      """
    And an outside client starts steady traffic to "http://shop/"
    When the node "worker" is stopped
    Then the load balancer finds the backend "worker" down
    And the load balancer has 1 healthy backend
    And the steady traffic recovers within 30 seconds
    When an outside client sends 100 requests to "http://shop/"
    Then at most 4% of the requests fail

  Scenario: An order can be posted
    Given the echo application is served as "shop"
    When an outside client requests "http://shop/orders" with the method POST with the body "{}" with a time limit of 500ms
    Then the response status is not 500
    And the response body has "POST"
    And the response body does not have "error"
