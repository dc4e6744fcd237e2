Feature: The negatives and the limits of the steps on requests can fail

  Rule: On loopback

    Background:
      Given the "digitalocean/plain" topology
      And the topology has the settings:
        | cloud.speed | 30 |
      And the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-protocol       | http      |
        | service.beta.kubernetes.io/do-loadbalancer-certificate-id | cert-0001 |
      And the certificate store holds "cert-0001"
      And a backend "a" on loopback

    Scenario: A response that has what a negative denies
      When an outside client requests "http://shop/"
      Then the step 'the response status is not 200' fails with "status 200" after a wait of 1s
      And the step 'the response did not come over HTTP/1.1' fails with "it came over HTTP/1.1" after a wait of 1s
      And the step 'the response body does not have "backend"' fails with "backend: a" after a wait of 1s
      And the step 'the response header "content-length" does not have ""' fails with "content-length: " after a wait of 1s
      And the step "the client is not seen with the balancer's address" fails with "is seen as 127.0.0.1" after a wait of 1s
      And the step 'the request is redirected' fails with "status 200 and no redirect" after a wait of 1s
      And the step 'the request does not succeed' fails with "status 200" after a wait of 1s
      When an outside client requests "http://shop/" with the method HEAD
      Then the step 'the response body does not have "backend"' fails with "leaves the body out" after a wait of 1s

    Scenario: A response that lacks what a negative denies
      When an outside client requests "http://shop/" with the body "{}" with a time limit of 2s with the method PUT
      Then the response status is not 500
      And the response did not come over HTTP/2 for 1s
      And the response body does not have "method: GET" for 1s
      And the response header "Location" does not have "" for 1s
      And the client is not seen with its own address for 1s
      And the request is not redirected for 1s
      And the request does not fail with a timeout for 1s
      And the response body has /method: PUT\n(.*\n)*body: \{\}$/
      And the request succeeds

    Scenario: A request without an answer shows no negative about its answer
      Given the load balancer resets connections
      When an outside client requests "https://shop/"
      Then the step 'the response status is not 500' fails with "a closed connection" after a wait of 1s
      And the step 'the response did not come over HTTP/2' fails with "a closed connection" after a wait of 1s
      And the step 'the response body does not have "error"' fails with "a closed connection" after a wait of 1s
      And the step 'the response header "a" does not have "b"' fails with "a closed connection" after a wait of 1s
      And the step 'the client is not seen with its own address' fails with "a closed connection" after a wait of 1s
      And the step 'the request is not redirected' fails with "a closed connection" after a wait of 1s
      And the step 'the request does not fail with a timeout' fails with "a closed connection" after a wait of 1s
      And the step 'the request does not fail with a closed connection' fails with "a closed connection" after a wait of 1s
      And the step 'the served certificate is not the stored "cert-0001"' fails with "no certificate" after a wait of 1s
      And the step 'the served certificate does not cover "www"' fails with "no certificate" after a wait of 1s
      And the step 'the served certificate is not valid for at least 1 day' fails with "no certificate" after a wait of 1s

    Scenario: A statement can follow its own negative
      Given the load balancer resets connections
      When an outside client requests "http://shop/"
      Then the request does not succeed
      When the load balancer is healed
      Then the request succeeds

    Scenario: Where a redirect leads
      Given the ingress Service has the annotations:
        | service.beta.kubernetes.io/do-loadbalancer-redirect-http-to-https | true |
      When an outside client requests "http://shop/cart?item=1"
      Then the request is redirected to "https://shop:443/cart?item=1"
      And the request is not redirected to "https://www/cart?item=1" for 1s
      But the step 'the request is redirected to "https://shop/cart"' fails with "/cart?item=1" after a wait of 1s
      And the step 'the request is not redirected' fails with "a redirect to https://shop." after a wait of 1s
      When an outside client requests "http://shop/cart" with the body "{}" following redirects
      Then the request is redirected to "https://shop/cart"
      And the response body has /method: POST\n(.*\n)*body: \{\}$/
      But the step 'the request is not redirected to "https://shop/cart"' fails with "a redirect to" after a wait of 1s
      And the step 'the response status is not 307' fails with "has followed a redirect"

    Scenario: The served certificate
      Given the certificate store holds "other"
      When an outside client requests "https://shop/"
      Then the served certificate covers "shop, www"
      And the served certificate does not cover "deep.shop.${lab.domain}, example.com" for 1s
      And the served certificate is valid for at least 1 day
      And the served certificate is not valid for at least 9000 days for 1s
      And the served certificate is not the stored "other" for 1s
      But the step 'the served certificate covers "shop, example.com"' fails with "a certificate for" after a wait of 1s
      And the step 'the served certificate does not cover "shop, example.com"' fails with "a certificate for" after a wait of 1s
      And the step 'the served certificate is valid for at least 9000 days' fails with "days left" after a wait of 1s
      And the step 'the served certificate is not valid for at least 1 day' fails with "days left" after a wait of 1s
      And the step 'the served certificate is not the stored "cert-0001"' fails with "a certificate for" after a wait of 1s

    Scenario: A request that is slower than its time limit
      Given the load balancer delays connections by 600ms
      When an outside client sends 3 requests to "http://shop/" with a time limit of 300ms
      Then all of the requests fail with a timeout
      When an outside client sends 1 request to "http://shop/" with a time limit of 5s
      Then all of the requests succeed
      When an outside client requests "http://shop/" with a time limit of 300ms
      Then the step 'the request succeeds' fails with "a timeout" after a wait of 1s

    Scenario: The open connection
      When an outside client keeps a connection to "http://shop/" open
      Then the step 'a request on the open connection does not succeed' fails with "status 200"
      But a request on the open connection does not fail with a timeout for 1s
      And the open connection is not ended by the other side for 500ms
      When the open connection is ended by the other side within 30s
      Then the step 'the open connection is not ended by the other side' fails with "it was closed or reset"
      And the step 'a request on the open connection does not fail with a timeout' fails with "a closed connection"
      But a request on the open connection does not succeed for 1s

    Scenario: A share of a sample
      When an outside client sends 10 requests to "http://shop/"
      Then at most 10% of the requests fail
      But the step 'at most 5% of the requests fail' fails with "send at least 20"
      When the load balancer resets connections
      And an outside client sends 20 requests to "http://shop/"
      Then the step 'at most 95% of the requests fail' fails with "20 of 20 failed"

    Scenario: An outage of steady traffic that has ended
      Given an outside client starts steady traffic to "http://shop/" with the method DELETE
      And the step 'the steady traffic does not recover' fails with "× status 200"
      When the load balancer resets connections
      And the steady traffic does not recover for 1ms
      And the load balancer is healed
      Then at most 90% of the steady requests fail
      And the steady traffic has no gap longer than 1m
      But the step 'at most 15% of the steady requests fail' fails with /DELETE http.* failed \([0-9.]+%\)/
      And the step 'the steady traffic has no gap longer than 1s' fails with /a gap of [0-9.]+ s\n/

    Scenario: An outage of steady traffic that goes on
      Given an outside client starts steady traffic to "http://shop/"
      And no steady request has failed
      When the load balancer resets connections
      Then the step 'at most 90% of the steady requests fail' fails with "it is still losing requests"
      And the step 'the steady traffic has no gap longer than 4s' fails with "s so far"

    Scenario: A URL that did not work before the change is not sound unless it works now
      Given every wait gives up after 1s
      And an outside client notes how "http://a/" is answered
      And the load balancer fails its probes of "a"
      And an outside client notes how "http://shop/" is answered
      Then the step 'each noted URL is answered as before' fails with "it gave status 503, and now gives status 503"
      When the load balancer is healed
      Then each noted URL is answered as before

  Rule: In a cluster

    Scenario: Certificates in Secrets, and protocols behind an ingress
      Given the "hetzner/traefik" topology
      And the gRPC application is served as "api"
      And the WebSocket application is served as "chat"
      And a self-signed issuer "self"
      When I request a certificate for "shop, www" from the "self" issuer with the settings:
        | commonName | shop |
        | duration   | 250h |
      Then the certificate for "shop" covers "www"
      And the certificate for "shop" does not cover "blog" for 1s
      And the certificate for "shop" is valid for at least 10 days
      And the certificate for "shop" is not valid for at least 11 days for 1s
      But the step 'the certificate for "shop" covers "www, blog"' fails with "a certificate for" after a wait of 1s
      And the step 'the certificate for "shop" does not cover "www, blog"' fails with "a certificate for" after a wait of 1s
      And the step 'the certificate for "shop" is valid for at least 11 days' fails with "10 whole days" after a wait of 1s
      And the step 'the certificate for "shop" is not valid for at least 1 day' fails with "10 whole days" after a wait of 1s

      When an outside client gets "shop" over HTTPS
      Then the step 'an outside client does not get "shop" over HTTPS' fails with "status 200" after a wait of 1s
      When an outside client requests "https://chat/"
      Then the step 'the request does not fail with a TLS error' fails with "a refused certificate" after a wait of 1s
      But an outside client does not get "chat" over HTTPS for 1ms

      When an outside client checks the gRPC health of "https://api/"
      Then the gRPC health is not NOT_SERVING for 1s
      But the step 'the gRPC health is not SERVING' fails with '"SERVING"' after a wait of 1s
      When an outside client opens a WebSocket to "http://chat/"
      Then the WebSocket does not answer "ping" with "pong" for 1s
      But the step 'the WebSocket does not answer "ping" with "ping"' fails with 'with "ping"'
