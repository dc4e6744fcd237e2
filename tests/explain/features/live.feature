Feature: The command, on a running cluster

  Background:
    Given this topology:
      """
      provider: hetzner
      cloud: {speed: 20}
      ingress:
        kind: traefik
        namespace: edge
        class: traefik
        service: {annotations: {load-balancer.hetzner.cloud/location: nbg1}}
      """
    And the load balancer has 2 healthy backends

  Scenario: Five stuck Certificates, a sound one, and a sound host
    Given I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: ClusterIssuer
      metadata: {name: letsencrypt}
      spec:
        acme:
          server: https://acme.example.test/directory
          privateKeySecretRef: {name: letsencrypt-account}
          solvers: [{http01: {ingress: {ingressClassName: traefik}}}]
      """
    And in public DNS the A record of "forgotten.example.test" is removed
    And in the cluster's DNS the A record of "forgotten.example.test" is removed
    And I apply the file "five-stuck.yaml"
    And I request a certificate for "shop" from the "letsencrypt" issuer with the settings:
      | issuerRef.kind | ClusterIssuer |
    And the command has only the role of the manual
    Then the command "explain --save cluster.json" exits with 1 and says:
      """
      ^\*\.wild\.example\.test: broken: solver-not-served at the solver hop
      ^forgotten\.example\.test: broken: dns-missing at the DNS hop
      ^old\.example\.test: broken: missing-class at the solver hop
      ^quota\.example\.test: broken: solver-not-started at the solver hop
      ^typo\.example\.test: broken: missing-issuer at the issuer hop
      ^fine\.example\.test: sound, [0-9]+ days left
      a wildcard needs a DNS-01 solver
      evidence: .*lookup forgotten\.example\.test
      wants the ingress class "nginx", which does not exist
      object: ResourceQuota quota/team
      ClusterIssuer letsencrypt-prod does not exist
      ^Hosts: 7, broken: 5, sound: 2
      """
    And the command "explain --file cluster.json quota.example.test" exits with 1 and says:
      """
      BROKEN +solver
      evidence: .*exceeded quota: team
      """
    And the command "explain --namespace fine" exits with 0 and says:
      """
      ^Hosts: 1, sound: 1
      """
    And the command "explain --probe shop.${lab.domain}" exits with 0 and says:
      """
      sound +DNS +203\.0\.113\.
      sound +route .* gives 200
      sound +Secret .*serves a certificate for shop\..*, from CN=Pebble
      """
    And the command "explain --probe forgotten.example.test" exits with 1 and says:
      """
      error\[dns-missing\]
      """
    And the API server has had no request from the command beyond that role
    When I scale the Deployment "echo" to 0
    Then the command "explain --probe shop.${lab.domain}" exits with 1 and says:
      """
      BROKEN +pods
      has 0 replicas
      evidence: https://shop\..* gives the status 404
      """
