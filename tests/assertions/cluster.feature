Feature: Every assertion that needs a cluster can fail

  Scenario: On a stuck certificate
    Given the "digitalocean/proxy-protocol" topology
    When I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is held up by "self check GET request"
    Then the step 'the certificate for "shop" is issued' fails with /Challenge shop.* is pending: Waiting for HTTP-01/ after a wait of 3s
    And the step 'the certificate for "shop" is held up by "Vault"' fails with "Challenge shop" after a wait of 3s
    And the step 'the Challenge for "shop" is stuck with "refused"' fails with "it is pending" after a wait of 3s
    And the step 'the self check went through the load balancer' fails with "no record" after a wait of 3s
    And the step "the ACME server's validation went through the load balancer" fails with "no record" after a wait of 3s
    And the step 'the ingress does not log "broken header"' fails with "while reading PROXY protocol"
    And the step 'lblab explain reports no error' fails with "error[proxy-hairpin]" after a wait of 3s
    And the step 'lblab explain does not report "proxy-hairpin"' fails with "error[proxy-hairpin]" after a wait of 1s
    And the step 'lblab explain reports the warning "proxy-hairpin"' fails with "error[proxy-hairpin]" after a wait of 1s
    And the step 'lblab explain reports the error "proxy-hairpin" for "www"' fails with "broken: proxy-hairpin" after a wait of 1s
    And the step 'lblab explain reports the error "proxy-hairpin" with "do-loadbalancer-hostname"' fails with "evidence:" after a wait of 1s
    And the step 'cert-manager logs "no such line"' fails with "the last of them" after a wait of 3s
    And the step 'lblab explain does not report "proxy-hairpin" for "shop"' fails with "error[proxy-hairpin]" after a wait of 1s
    And the step 'lblab explain does not report "proxy-hairpin" for "typo"' fails with "has the host typo." after a wait of 1s
    And the step 'the Certificate "shop" does not have the condition "Issuing"' fails with "Issuing=True" after a wait of 1s
    And the step 'the Certificate "shop" does not have the condition "ready"' fails with "did you mean Ready?"
    And the step 'the Certificate "shop" does not have an event with "Issuing"' fails with "Normal Issuing"
    But the self check bypassed the load balancer
    And the Certificate "shop" does not have the condition "Ready" within 4s
    And the certificate for "shop" is not issued
    And the load balancer never saw the ACME server's validation

  Scenario: On objects
    Given the "digitalocean/proxy-protocol" topology
    And I request a certificate for "shop" over HTTP-01
    And a Challenge has "pending" at ".status.state"
    Then the step 'the load balancer does not exist' fails with "it exists" after a wait of 3s
    And the step 'the "echo" load balancer exists' fails with "no such load balancer" after a wait of 1s
    And the step 'the Secret "absent" exists' fails with "there is none" after a wait of 1s
    And the step 'the Service "ingress" does not have "LoadBalancer" at ".spec.type"' fails with '["LoadBalancer"]' after a wait of 1s
    And the step 'the Service "absent" does not have "LoadBalancer" at ".spec.type"' fails with "there is none" after a wait of 1s
    And the step 'the Service "absent" does not have an event with "Warning"' fails with "no such object" after a wait of 1s
    And the step 'the Service "ingress" does not have the condition "Ready"' fails with "no conditions yet" after a wait of 1s
    And the load balancer exists
    And the Service "ingress" exists for 1s within 10s
    And the Service "ingress" does not have "NodePort" at ".spec.type" for 1s
    And a Service does not have an event with "SyncLoadBalancerFailed" for 1s
    And the step 'the "typo" load balancer does not exist' fails with "no Service or frontend of that name"
    And the step 'the Service "ingress" has "Proxy" at ".status.loadBalancer.ingress[0].ipMode"' fails with "VIP" after a wait of 3s
    And the step 'the Service "ingress" has nothing at ".spec.type"' fails with "LoadBalancer" after a wait of 3s
    And the step 'an Issuer has nothing at ".spec.acme.sever"' fails with "did you mean `server`?"
    And the step 'the Issuer "http01" has "x" at ".metadata.label.a"' fails with "did you mean `labels`?"
    And the step 'a Service.typo.test does not exist' fails with "no kind Service in typo.test" after a wait of 1s
    And the step 'the Certificate "shop" has the condition "Ready"' fails with "Ready=False" after a wait of 3s
    And the step 'the Service "ingress" has an event with "Warning"' fails with "EnsuredLoadBalancer" after a wait of 3s
    And the step 'a Challenge does not exist' fails with "it exists" after a wait of 3s
    And the step 'I delete the Deployment "coredns" in the namespace "kube-system"' fails with "belongs to the lab"
    And the step 'I scale the Deployment "coredns" in the namespace "kube-system" to 0' fails with "@serial"
    And the step 'an outside client gets "shop" over HTTPS' fails with /status 404|Ready=False/ after a wait of 3s

  Scenario: On an issued certificate
    Given the "hetzner/proxy-protocol" topology
    And a Vault issuer "vault"
    When I request a certificate for "shop" over HTTP-01
    And I request a certificate for "blog" from the "vault" issuer
    And the certificate for "shop" is issued
    And the certificate for "blog" is issued
    Then the step 'the load balancer never saw the self check' fails with "records of it" after a wait of 3s
    And the step "the load balancer never saw the ACME server's validation" fails with "records of it"
    And the step 'the self check bypassed the load balancer' fails with "records of it"
    And the step 'the certificate for "shop" is not issued for 1s' fails with "revision 1"
    And the step 'the certificate for "shop" is renewed' fails with "revision 1" after a wait of 3s
    And the step 'Vault has signed exactly 2 certificates, and no more for 1s' fails with "last seen: 1" after a wait of 3s
    And the step 'Vault has signed exactly 2 distinct requests, and no more for 1s' fails with "last seen: 1" after a wait of 3s
    And the step 'Vault has seen at most 1 logins' fails with /last seen: [2-9]/
    And the step "Vault's last signing used a login made after the first token had expired" fails with "after the first"
    When an outside client gets "shop" over HTTPS
    Then the step 'the served certificate is the one issued for "blog"' fails with "shop." after a wait of 3s
    And the step 'the Issuer "vault" moves to a new ACME account' fails with "is not an ACME issuer"

  Scenario: On baremetal
    Given the "baremetal/vips" topology
    And the API VIP is held by the node "control-plane"
    Then the step 'the API VIP is held by the node "worker"' fails with '["control-plane"]' after a wait of 3s
    And the step "every API node has the proxy's rules 1 time" fails with "0 DNAT rules" after a wait of 3s
    And the step 'the API VIP is not held by the node "control-plane"' fails with '["control-plane"]' after a wait of 1s
    When this Infrastructure object:
      """
      status: {platformStatus: {type: None}}
      """
    Then the step 'the HTTP-01 proxy is installed as DNAT and masquerade' fails with "Degraded"

  Scenario: On certbot
    Given the "digitalocean/certbot" topology
    And the load balancer has 1 healthy backend
    When certbot on the machine "web" asks for "shop" on port 80
    Then the step 'certbot succeeds with "Detail"' fails with /(?s)last seen: it fails: .*Detail/
    And the step 'certbot fails with "Successfully"' fails with /(?s)last seen: .*Detail/

  Scenario: On what the API server takes
    Given the "hetzner/plain" topology
    Then the step 'the API server refuses this with "invalid":' fails with "it is accepted" after a wait of 3s:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: sound}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}
      """
    And the step 'the API server refuses this with "Widget":' fails with "the cluster has no kind" after a wait of 3s:
      """
      {apiVersion: absent.test/v1, kind: Widget, metadata: {name: a}}
      """
    And the step 'the API server accepts this:' fails with "Not_A_Name" after a wait of 1s:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: sound}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}
      """
    And the API server accepts this within 10s:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: sound}}
      """
    And the step 'I patch the Deployment "echo" with:' fails with 'unknown field "spec.replica"':
      """
      spec: {replica: 0}
      """

  Scenario: On an object that came and went
    Given the "hetzner/plain" topology
    When I apply:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: brief}}
      """
    And I delete the ConfigMap "brief"
    Then the ConfigMap "brief" does not exist
    But the step 'the ConfigMap "brief" has never existed' fails with "it appeared"
    And the step 'a Pod in the namespace "typo" never appears' fails with "there is no namespace"

  Scenario: On logs
    Given the "hetzner/plain" topology
    When I apply:
      """
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: talker}
      spec:
        selector: {matchLabels: {app: talker}}
        template:
          metadata: {labels: {app: talker}}
          spec:
            terminationGracePeriodSeconds: 0
            initContainers: [{name: first, image: "${lab.image.nginx}", command: [sh, -c, "echo from init"]}]
            containers: [{name: main, image: "${lab.image.nginx}", command: [sh, -c, "echo one; echo two; sleep 600"]}]
      """
    Then the step 'the Deployment "talker" logs /one\s+two/' fails with "3 lines" after a wait of 3s
    When I patch the Deployment "talker" with:
      """
      - {op: remove, path: /spec/template/spec/initContainers}
      """
    Then the step 'the Deployment "talker" does not log "init"' fails with "last seen: from init"
    And the step 'the Deployment "typo" does not log "init"' fails with "there is no such Deployment" after a wait of 3s
    And the step 'the ConfigMap "echo-files" does not log "init"' fails with "it has had no pods" after a wait of 3s
    And the step 'the API server does not log "allocated clusterIPs"' fails with '/echo" clusterIPs='

  Scenario: On a certificate that is merely on its way
    Given the "hetzner/proxy-protocol" topology
    When I request a certificate for "shop" over HTTP-01
    And I request a certificate for "blog" from the "missing" issuer
    Then the step 'the certificate for "shop" is held up by "Issuing"' fails with "it is issued" after a wait of 3s
    And the step 'the certificate for "shop" is held up by "missing"' fails with "it is issued" after a wait of 3s
    But the certificate for "blog" is held up by "Issuer missing does not exist"

  Scenario: On a certificate that is about to be issued
    Given the "hetzner/proxy-protocol" topology
    When I request a certificate for "shop" over HTTP-01
    Then the step 'the certificate for "shop" is not issued' fails with "revision 1"

  Scenario: On what is denied just before an issuance ends
    Given the "hetzner/proxy-protocol" topology
    When I request a certificate for "shop" over HTTP-01
    Then the step 'the Certificate "shop" does not have the condition "Ready"' fails with "Ready=True" after a wait of 1s
    And the step 'the Certificate "shop" does not have "shop" at ".spec.dnsNames"' fails with "[*]"
    When a pod requests "http://shop/"
    Then the step 'the request is not redirected to "https://shpo/"' fails with "no object of the scenario has the host"
    When a pod requests "http://typo.example.com/"
    Then the step 'the load balancer never saw the request' fails with "no DNS answer" after a wait of 1s

  Scenario: On the ingress VIP
    Given the "baremetal/vips" topology
    And the topology has the settings:
      | baremetal.ingressNodes | [worker, worker2] |
    And the ingress VIP is held by the node "worker"
    When keepalived for the ingress VIP is stopped on the node "worker"
    Then the ingress VIP is not held by the node "worker"
    And the ingress VIP is held by the node "worker2"

  Scenario: On a request that looks like the self check
    Given the "digitalocean/plain" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    When a pod requests "http://shop/.well-known/acme-challenge/mine" with the headers:
      | User-Agent | cert-manager-challenges/v1 |
    And the request went through the load balancer
    Then the step 'the self check went through the load balancer' fails with "no record" after a wait of 3s
    And the step 'the node "typo" requests "http://shop/"' fails with "there is no node"
    And the step 'the machine "worker" requests "http://shop/"' fails with "there is no machine"
    And the step 'the self check bypassed the load balancer' fails with "no HTTP-01 self check" after a wait of 1s

  Scenario: On a flag that kills cert-manager
    Then the step 'cert-manager runs with the flags:' fails with /died with exit code [1-9]/:
      | --no-such-flag | true |

  Scenario: On cert-manager's version
    Then the step 'cert-manager is upgraded to 1.0.0' fails with "cannot be upgraded to v1.0.0"
    And the step 'cert-manager is downgraded to 9.0.0' fails with "cannot be downgraded to v9.0.0"

  Scenario: On gRPC and WebSockets
    Given the "hetzner/traefik" topology
    And the gRPC application is served as "api"
    And the WebSocket application is served as "chat"
    And the echo application is served as "shop"
    When an outside client checks the gRPC health of "https://api/" for the service "down"
    Then the step 'the gRPC health is SERVING' fails with "NOT_SERVING" after a wait of 3s
    When an outside client checks the gRPC health of "http://api/" for the service "absent"
    Then the step 'the gRPC health is NOT_SERVING' fails with "grpc-status 5" after a wait of 3s
    When an outside client checks the gRPC health of "https://shop/"
    Then the step 'the gRPC health is SERVING' fails with "HTTP status 200 with no grpc-status" after a wait of 3s
    And the step 'an outside client opens a WebSocket to "http://shop/"' fails with "not accepted, and got status 200" after a wait of 3s
    When an outside client opens a WebSocket to "http://chat/"
    Then the step 'the WebSocket answers "ping" with "pong"' fails with 'with "ping"'

  Scenario: On HTTP/3, families, VIPs and roots
    Given the "baremetal/vips" topology
    And a Vault issuer "vault"
    And a self-signed issuer "self"
    And I request a certificate for "shop" from the "vault" issuer
    And I request a certificate for "blog" from the "self" issuer with the settings:
      | commonName | blog |
    And the API VIP is held by 1 node
    Then the step 'the API VIP is held by 2 nodes' fails with '["control-plane"]' after a wait of 3s
    And the step 'a pod requests "http://shop/" over IPv6' fails with "this client has no IPv6"
    And the step 'in public DNS the AAAA record of "shop" leads to the load balancer "api"' fails with "has no IPv6 address"
    And the step 'in public DNS the name "shop" leads to the address "192.0.2.1"' fails with "not an address of the lab"
    And the step 'the load balancer is announced over BGP by 0 nodes' fails with "not metallb" after a wait of 1s
    When an outside client gets "shop" over HTTPS
    And the only trusted root is Vault's
    Then the step 'the response came over HTTP/3' fails with "it came over HTTP/1.1" after a wait of 3s
    And the step 'the served chain fails against that root with "UnknownIssuer"' fails with "it verifies" after a wait of 3s
    When an outside client requests "https://blog/"
    Then the served certificate is the one issued for "blog"
    And the step 'the served chain verifies against that root' fails with "the root is CN=lblab Vault root" after a wait of 3s

  @metallb
  Scenario: On MetalLB
    Given the "metallb/bgp" topology
    And the load balancer is announced over BGP by 2 nodes
    Then the step 'the load balancer is announced over BGP by 1 node' fails with 'over BGP by ["worker", "worker2"]' after a wait of 3s
    And the step 'the load balancer is announced in layer 2 by the node "worker"' fails with "in layer 2 by []" after a wait of 3s
    And the step 'the load balancer is not announced over BGP by the node "worker"' fails with '"worker"' after a wait of 1s
    And the step 'the "typo" load balancer is announced over BGP by 0 nodes' fails with "there is no Service" after a wait of 3s
    And the step 'the load balancer does not exist' fails with "it exists" after a wait of 3s
    And the step 'the load balancer has 0 healthy backends' fails with "MetalLB has no probes"

  Scenario: On a change that makes an answer worse
    Given the "hetzner/proxy-protocol" topology
    And the echo application is served as "blog"
    And an outside client notes how "http://blog/" is answered
    And each noted URL is answered as before
    When I delete the Ingress "plain-blog.${lab.domain}"
    Then the step 'each noted URL is answered as before' fails with "it gave status 200, and now gives status 404"
    And the step 'lblab check accepts the change' fails with "no earlier step has shipped"
    And the step 'lblab check rejects the change' fails with "no earlier step has shipped"

  Scenario: On a change that hides the client
    Given the "hetzner/proxy-protocol" topology
    And the echo application is served as "shop"
    And an outside client notes how "http://shop/" is answered
    When the ingress has the configuration:
      | use-proxy-protocol | false |
    And the ingress Service has the annotations:
      | load-balancer.hetzner.cloud/uses-proxyprotocol | false |
    Then the step 'each noted URL is answered as before' fails with "saw the client's own address, and now sees another"
