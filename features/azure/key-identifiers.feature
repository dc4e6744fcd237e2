Feature: Azure's HTTPS probe rejects a leaf whose SKID equals its AKID

  An installer derived each leaf's subject key identifier from the signer's key. Clients did not mind. Azure's prober
  hung up on the handshake, took every backend out, and left the frontend silent.
  Source: https://bugzilla.redhat.com/show_bug.cgi?id=1831760

  Rule: Two Go servers on 6443

    Background:
      Given the "azure/api-servers" topology

    @outage
    Scenario: The node answers directly and the balancer's address times out
      Given a chain of RSA keys with the flaw "skid-equals-akid"
      And the machine "a" serves the chain
      And the machine "b" serves the chain
      Then the "public" load balancer finds every backend down with /skid-equals-akid.*has SKID (..:)+.. equal to its AKID/
      And the machine "a" logs /TLS handshake error from ${lab.balancerSource}:[0-9]+: EOF/
      When an outside client requests "https://a:6443/readyz"
      Then the response status is 200
      When an outside client requests "https://public:6443/readyz"
      Then the request fails with a timeout

    @cure
    Scenario: With the leaf's own SKID the balancer serves
      Given a chain of RSA keys with the flaw "none"
      And the machine "a" serves the chain
      And the machine "b" serves the chain
      Then the "public" load balancer has 2 healthy backends
      When an outside client requests "https://public:6443/readyz"
      Then the response status is 200
      And the request went through the "public" load balancer

    @outage
    Scenario: The bad leaf lies dormant until only the probe becomes HTTPS
      Given the "internal" frontend has the annotations:
        | service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol | tcp |
      And the "public" frontend has the annotations:
        | service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol | tcp |
      And a chain with the flaw "skid-equals-akid"
      And the machine "a" serves the chain
      And the machine "b" serves the chain
      When an outside client requests "https://public:6443/readyz"
      Then the response status is 200
      When the node "worker" requests "https://internal:6443/readyz"
      Then the response status is 200
      When the "internal" frontend has the annotations:
        | service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol | https |
      And the "public" frontend has the annotations:
        | service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol | https |
      Then the "internal" load balancer finds every backend down with "skid-equals-akid"
      And the "public" load balancer finds every backend down with "skid-equals-akid"
      When the node "worker" requests "https://internal:6443/readyz"
      Then the request fails with a timeout
      When an outside client requests "https://public:6443/readyz"
      Then the request fails with a timeout

    Scenario: A rotation from good to bad takes one backend out while the other serves
      Given the "public" load balancer has 2 healthy backends
      And a chain with the flaw "skid-equals-akid"
      When the machine "a" serves the chain
      Then the "public" load balancer finds the backend "a" down with "skid-equals-akid"
      And the "public" load balancer has 1 healthy backend
      When an outside client sends 20 requests to "https://public:6443/readyz"
      Then all of the requests succeed

    @cure
    Scenario: Certificates from cert-manager pass
      Given a self-signed issuer "self"
      And a CA issuer "root" signed by "self"
      And a CA issuer "intermediate" signed by "root"
      And a chain with the flaw "skid-equals-akid"
      And the machine "a" serves the chain
      And the machine "b" serves the chain
      And the "public" load balancer has 0 healthy backends
      When I request a certificate for "a" from the "intermediate" issuer
      And I request a certificate for "b" from the "self" issuer with the settings:
        | privateKey.algorithm | RSA |
        | commonName           | b   |
      And the certificate for "a" is issued
      And the certificate for "b" is issued
      And the chain issued for "a"
      And the machine "a" serves the chain
      And the chain issued for "b"
      And the machine "b" serves the chain
      Then the "public" load balancer has 2 healthy backends

  Rule: A real kube-apiserver

    Background:
      Given the "azure/kube-apiserver" topology

    @outage
    Scenario: The API server is healthy and its frontend is silent
      When the API server serves a leaf whose SKID equals its AKID
      Then the load balancer finds every backend down with "skid-equals-akid"
      When an outside client requests "https://control-plane:6443/readyz"
      Then the response status is 200
      When an outside client requests "https://api:6443/readyz"
      Then the request fails with a timeout

    @cure
    Scenario: With its own SKID the API server is reached through the frontend
      When the API server serves a leaf whose SKID is its own
      Then the load balancer has 1 healthy backend
      When an outside client requests "https://api:6443/readyz"
      Then the response status is 200
