Feature: Every assertion that needs no cluster can fail

  Scenario: Responses
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the load balancer has 1 healthy backend
    When an outside client requests "http://shop/"
    Then the step 'the response status is 404' fails with "last seen: status 200" after a wait of 3s
    And the step 'the response body has "absent"' fails with "backend: a" after a wait of 3s
    And the step 'the response header "Location" has "x"' fails with "(absent)" after a wait of 3s
    And the step 'the request is redirected 1 time' fails with "redirects to []" after a wait of 3s
    And the step 'the request fails with a timeout' fails with "last seen: status 200" after a wait of 3s
    And the step 'the request takes at least 5s' fails with /last seen: [0-9]+ ms/ after a wait of 3s

  Scenario: Clients and their way
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the certificate store holds "other"
    When an outside client requests "http://shop/"
    Then the step 'the client is seen with its own address' fails with "client-port" after a wait of 3s
    And the step "the client is seen with a node's address" fails with "client: 127.0.0.1" after a wait of 3s
    And the step 'the request bypassed the load balancer' fails with 'balancer "ingress" → a' after a wait of 3s
    And the step 'the load balancer never saw the request' fails with 'balancer "ingress" → a' after a wait of 1s
    And the step 'the served certificate is the stored "other"' fails with "no certificate" after a wait of 3s
    And the step 'I take the chain that was served' fails with "last seen: status 200" after a wait of 3s
    When an outside client requests "http://a/"
    Then the step 'the request went through the load balancer' fails with "DNS 127.0.0.1 → status 200" after a wait of 3s
    And the load balancer never saw the request
    And the step "the client is seen with the balancer's address" fails with "client-port" after a wait of 3s

  Scenario: Samples and connections
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    When an outside client sends 3 requests to "http://shop/"
    Then the step 'some of the requests succeed' fails with "3 of 3"
    And the step 'all of the requests fail with a timeout' fails with "0 of 3"
    And the step 'none of the requests are answered with "backend"' fails with "3 of 3"
    And the step 'all of the requests are answered with "absent"' fails with "0 of 3"

    When an outside client keeps a connection to "http://shop/" open
    Then the step 'the open connection is ended by the other side' fails with "it is still open" after a wait of 3s
    And the step 'a request on the open connection fails with a timeout' fails with "status 200"

  Scenario: Steady traffic
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And an outside client starts steady traffic to "http://shop/"
    Then the step 'some steady requests fail with "closed"' fails with "× status 200" after a wait of 3s
    And the step 'a steady request failed while the load balancer held every backend healthy' fails with "none among"
    When the load balancer resets connections
    Then the step 'no steady request has failed' fails with "× a closed connection"
    And the step 'the steady traffic recovers' fails with "× a closed connection" after a wait of 3s

  Scenario: Steady traffic sees what happens while one of its requests hangs
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And an outside client keeps a connection to "http://shop/" open
    And an outside client starts steady traffic to "http://shop/"
    When the load balancer delays connections by 5s
    Then the open connection hears nothing for 1s
    When the load balancer resets connections
    Then the open connection hears nothing for 1s
    When the load balancer is healed
    Then the step 'no steady request has failed' fails with "× a closed connection"

  Scenario: A connection that has ended
    Given the "hetzner/plain" topology
    And the topology has the settings:
      | cloud.assume.tcpIdleTimeout | true |
    And a backend "a" on loopback
    And the load balancer has 1 healthy backend
    And an outside client keeps a connection to "http://shop/" open
    Then the step 'the open connection hears nothing for 20s' fails with "it was closed or reset"
    And the step 'a request on the open connection succeeds' fails with "a closed connection"

  Scenario: Balancers and logs
    Given the "digitalocean/proxy-protocol" topology
    And a backend "a" on loopback
    And the load balancer has 1 healthy backend
    Then the step 'the load balancer has 0 healthy backends' fails with "a is up" after a wait of 3s
    And the step 'the load balancer finds every backend down with "status"' fails with "a is up" after a wait of 3s
    And the step 'the load balancer sends PROXY v1 on its probes' fails with "last seen: no PROXY header" after a wait of 3s
    And the step 'the load balancer has ended a connection as denied' fails with "only {}" after a wait of 3s
    And the step 'the backend "a" logs "anything"' fails with "0 lines" after a wait of 3s
    And the step 'lblab check reports no error' fails with "proxy-hairpin"
    And the step 'lblab check reports the warning "proxy-hairpin"' fails with "error[proxy-hairpin]"
    And the step 'lblab check does not report "proxy-hairpin"' fails with "error[proxy-hairpin]"
    And the step 'lblab check reports the error "proxy-hairpin" with "do-loadbalancer-hostname"' fails with "error[proxy-hairpin]"
    And the step 'lblab check does not report "client-address-lost" for "typo"' fails with "has the host typo."
    But lblab check reports the error "proxy-hairpin" with "kube-proxy"

  Scenario: A backend's log
    Given the "hetzner/proxy-protocol" topology
    And a backend "a" on loopback that expects PROXY
    And the backend "a" logs "v2"
    Then the step 'the backend "a" does not log "v2"' fails with "header: v2"

  Scenario: Chains and platforms
    Given a chain with the flaw "expired"
    And this Infrastructure object:
      """
      status: {platformStatus: {type: AWS}}
      """
    Then the step 'the strict profile accepts the chain' fails with "expired at"
    And the step 'the azure profile rejects the chain for "expired"' fails with "it is accepted"
    And the step 'the strict profile rejects the chain for "expired" with "SKID"' fails with "expired at"
    And the step 'the HTTP-01 proxy would be Ready' fails with "the platform is AWS"

  Scenario: A request that failed shows nothing about its answer
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the load balancer black-holes connections
    When an outside client requests "http://shop/"
    Then the step 'the request takes at least 1s' fails with "last seen: a timeout" after a wait of 3s
    When the load balancer resets connections
    And an outside client sends 3 requests to "http://shop/"
    Then the step 'none of the requests are answered with "backend"' fails with "3 that do not show it"
    And the step "none of the requests are seen with the client's own address" fails with "3 that do not show it"
    But none of the requests succeed

  Scenario: A request that lblab did not send has not failed
    Given the "azure/plain" topology
    And a backend "a" on loopback
    Then the step 'an outside client sends 3 requests to "http://shop/"' fails with "pass-through needs a cluster"
    And the step 'an outside client requests "http://a/" with the headers:' fails with "was not sent":
      | no name | value |

  Scenario: A redirect that is not followed is still one
    Given the "digitalocean/plain" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-protocol               | http      |
      | service.beta.kubernetes.io/do-loadbalancer-certificate-id         | cert-0001 |
      | service.beta.kubernetes.io/do-loadbalancer-redirect-http-to-https | true      |
    And the certificate store holds "cert-0001"
    And a backend "a" on loopback
    When an outside client requests "http://shop/"
    Then the step 'the request is redirected 0 times' fails with "a redirect to https://" after a wait of 3s

  Scenario: What a balancer did before an edit is not what it does
    Given the "hetzner/proxy-protocol" topology
    And a backend "a" on loopback that expects PROXY
    And an outside client requests "http://shop/"
    And the load balancer sends PROXY v2 on its connections
    When the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/uses-proxyprotocol | false |
    Then the step 'the load balancer sends PROXY v2 on its connections' fails with "none has reached a backend" after a wait of 3s
    And the step 'the load balancer sends PROXY v2 on its probes' fails with "last seen: no PROXY header" after a wait of 3s
    When the load balancer fails its probes of "a"
    Then the step 'the load balancer has 1 healthy backend' fails with "made to fail" after a wait of 3s

  Scenario: How a connection ended before the last change is not how they end now
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the load balancer resets connections
    When an outside client requests "http://shop/"
    Then the request fails with a closed connection
    And the load balancer has ended a connection as fault
    When the load balancer is healed
    And an outside client requests "http://shop/"
    Then the response status is 200
    And the step 'the load balancer has ended a connection as fault' fails with /only \{[^f]*\}/ after a wait of 1s

  Scenario: One port is not all of them
    Given this topology:
      """
      provider: scaleway
      cloud: {speed: 60}
      ingress:
        kind: direct
        service:
          annotations: {service.beta.kubernetes.io/scw-loadbalancer-proxy-protocol-v2: "443"}
      """
    And a backend "a" on loopback
    When an outside client requests "http://shop/"
    Then the load balancer sends no PROXY header on its connections on port 80
    But the step 'the load balancer sends no PROXY header on its connections' fails with "port 443 is set to send PROXY v2" after a wait of 1s

  Scenario: Half of the answers are not all of them
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And a backend "b" on loopback
    When an outside client requests "http://shop/"
    Then the step 'the response body has "backend: a"' fails with "5 of 10 answers were as expected" after a wait of 3s

  Scenario: The step that expects a failure
    Given a chain with the flaw "none"
    And every wait gives up after 1s
    Then the step "the step 'the strict profile accepts the chain' fails with /./" fails with "it passed"
    And the step "the step 'the strict profile rejects the chain for \"gap\"' fails with /gap/" fails with "it is accepted"
