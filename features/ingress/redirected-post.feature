Feature: An ingress redirects HTTP to HTTPS, and an order still arrives

  A client that follows a 301 turns its POST into a GET, and drops the body. So ingress-nginx redirects with 308, and
  Traefik uses 301 only for a GET. cert-manager's HTTP-01 challenge gets past both redirects.

  Scenario: nginx answers 308, and spares the challenge
    Given the "hetzner/proxy-protocol" topology
    And the topology has the settings:
      | ingress.redirectToHttps | true |
    When I request a certificate for "shop, www" over HTTP-01
    Then the certificate for "shop" covers "www"
    When an outside client requests "http://shop/cart?item=1"
    Then the response status is 308
    And the request is redirected to "https://shop/cart?item=1"
    When an outside client requests "http://shop/orders" with the method POST with the body "{}"
    Then the request succeeds
    And the response body has "method: POST"
    And the response body has "body: {}"
    When an outside client requests "http://shop/.well-known/acme-challenge/token"
    Then the response status is 200
    When an outside client requests "http://no-route/"
    Then the response status is 404
    And lblab check reports no error

  @udp
  Scenario: Traefik redirects the challenge too, and serves it over HTTPS
    Given the "azure/ingress" topology
    And the topology has the settings:
      | ingress.kind                          | traefik |
      | ingress.redirectToHttps               | true    |
      | ingress.http3                         | true    |
      | ingress.service.externalTrafficPolicy | Local   |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    When an outside client requests "http://shop/cart"
    Then the response status is 301
    And the request is redirected to "https://shop/cart"
    When an outside client requests "http://shop/orders" with the method POST with the body "{}"
    Then the response status is 308
    And the request succeeds
    And the response body has "method: POST"
    When an outside client requests "https://shop/orders" over HTTP/2 with the method PUT with the body "{}"
    Then the response body has /method: PUT\n(.*\n)*body: \{\}$/
    When an outside client sends 3 requests to "https://shop/orders" over HTTP/3 with the body "{}"
    Then all of the requests are answered with /method: POST\n(.*\n)*body: \{\}$/
    And lblab check reports no error
