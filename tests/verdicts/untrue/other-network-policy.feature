Feature: other-network-policy

  # The policy denies all ingress. Nothing in the lab enforces it.
  Scenario: other-network-policy
    Given the "hetzner/plain" topology
    And I apply:
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: networkpolicies.crd.projectcalico.org}
      spec:
        group: crd.projectcalico.org
        scope: Namespaced
        names: {kind: NetworkPolicy, plural: networkpolicies}
        versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      """
    # has no verdict: cannot tell whether the lab enforces the NetworkPolicy "deny-all" of crd.projectcalico.org/v1
    When I apply:
      """
      {apiVersion: crd.projectcalico.org/v1, kind: NetworkPolicy, metadata: {name: deny-all}, spec: {selector: all(), types: [Ingress]}}
      """
    And an outside client requests "http://shop/"
    Then the response status is 200
