Feature: Every assertion that needs a cluster can fail

  Scenario: On a stuck certificate
    Given the "digitalocean/proxy-protocol" topology
    When I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is held up by "self check GET request"
    Then the step 'the certificate for "shop" is issued' fails with /Challenge shop.* is pending: Waiting for HTTP-01/
    And the step 'the certificate for "shop" is held up by "Vault"' fails with "Challenge shop"
    And the step 'the Challenge for "shop" is stuck with "refused"' fails with "it is pending"
    And the step 'the self check went through the load balancer' fails with "no record"
    And the step "the ACME server's validation went through the load balancer" fails with "no record"
    And the step 'the ingress does not log "broken header"' fails with "while reading PROXY protocol"
    And the step 'cert-manager logs "no such line"' fails with "the last of them"
    And the step 'the load balancer does not exist' fails with "it exists"
    And the step 'the Service "ingress" has "Proxy" at ".status.loadBalancer.ingress[0].ipMode"' fails with "VIP"
    And the step 'the Service "ingress" has nothing at ".spec.type"' fails with "LoadBalancer"
    And the step 'the Certificate "shop" has the condition "Ready"' fails with "Ready=False"
    And the step 'the Service "ingress" has an event with "Warning"' fails with "EnsuredLoadBalancer"
    And the step 'a Challenge does not exist' fails with "it exists"
    And the step 'I delete the Deployment "coredns" in the namespace "kube-system"' fails with "belongs to the lab"
    And the step 'I scale the Deployment "coredns" in the namespace "kube-system" to 0' fails with "@serial"
    And the step 'an outside client gets "shop" over HTTPS' fails with /status 404|no Secret/

  Scenario: On an issued certificate
    Given the "hetzner/proxy-protocol" topology
    And a Vault issuer "vault"
    When I request a certificate for "shop" over HTTP-01
    And I request a certificate for "blog" from the "vault" issuer
    And the certificate for "shop" is issued
    And the certificate for "blog" is issued
    Then the step 'the load balancer never saw the self check' fails with "records of it"
    And the step 'the certificate for "shop" is not issued for 1s' fails with "revision 1"
    And the step 'the certificate for "shop" is renewed' fails with "revision 1"
    And the step 'Vault has signed exactly 2 certificates, and no more for 1s' fails with "last seen: 1"
    And the step 'Vault has seen at most 1 logins' fails with /last seen: [2-9]/
    And the step "Vault's last signing used a login made after the first token had expired" fails with "after the first"
    When an outside client gets "shop" over HTTPS
    Then the step 'the served certificate is the one issued for "blog"' fails with "shop."
    And the step 'the Issuer "vault" moves to a new ACME account' fails with "is not an ACME issuer"

  Scenario: On baremetal
    Given the "baremetal/vips" topology
    And the API VIP is held by the node "control-plane"
    Then the step 'the API VIP is held by the node "worker"' fails with '["control-plane"]'
    And the step "every API node has the proxy's rules 1 time" fails with "0 DNAT rules"
    When this Infrastructure object:
      """
      status: {platformStatus: {type: None}}
      """
    Then the step 'the HTTP-01 proxy is installed as DNAT and masquerade' fails with "Degraded"

  Scenario: On certbot
    Given the "digitalocean/certbot" topology
    And the load balancer has 1 healthy backend
    When certbot on the machine "web" asks for "shop" on port 80
    Then the step 'certbot succeeds with "Detail"' fails with /(?s)last seen: .*Detail/
    And the step 'certbot fails with "Successfully"' fails with /(?s)last seen: .*Detail/
