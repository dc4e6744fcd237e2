Feature: From cert-manager 1.17 to 1.18

  Since 1.18 the solver's Ingress has `pathType: Exact`. ingress-nginx's admission webhook refuses that for a path with
  a dot, such as the challenge's. A policy of the API server applies the same rule here.
  Source: https://github.com/cert-manager/cert-manager/issues/7791

  Background:
    Given the "before-1-18" topology

  Scenario: A certificate survives the upgrade and the way back, and is renewed after each
    Given I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued
    When cert-manager is upgraded to 1.18.5
    Then the Deployment "cert-manager" in the namespace "cert-manager" has /:v1\.18\.5/ at ".spec.template.spec.containers[0].image"
    And the certificate for "shop" is not renewed for 5s
    And an outside client gets "shop" over HTTPS
    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
    When cert-manager is downgraded to 1.17.4
    Then the Deployment "cert-manager" in the namespace "cert-manager" has /:v1\.17\.4/ at ".spec.template.spec.containers[0].image"
    And the certificate for "shop" is not renewed for 5s
    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
    And an outside client gets "shop" over HTTPS

  Rule: A policy refuses the solver's new path type

    Background:
      Given I apply:
        """
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: strict-path-type}
        spec:
          matchConstraints:
            resourceRules:
              - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}
          validations:
            - message: a path with a dot cannot be used with pathType Exact
              expression: >-
                !has(object.spec.rules) || object.spec.rules.all(rule, !has(rule.http) ||
                rule.http.paths.all(one, one.pathType != 'Exact' || !one.path.contains('.')))
        ---
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: strict-path-type}
        spec: {policyName: strict-path-type, validationActions: [Deny]}
        """
      And the API server refuses this with "cannot be used with pathType Exact":
        """
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: {name: witness}
        spec:
          rules:
            - http:
                paths: [{path: /.well-known, pathType: Exact, backend: {service: {name: echo, port: {number: 80}}}}]
        """
      And I request a certificate for "shop" over HTTP-01
      And the certificate for "shop" is issued
      And the Issuer "http01" moves to a new ACME account
      And cert-manager is upgraded to 1.18.5

    @outage
    Scenario: Issuance worked on 1.17, and the renewal stops on 1.18
      When I force a renewal of the certificate for "shop"
      Then a Challenge has an event with "cannot be used with pathType Exact"
      And the certificate for "shop" is not renewed for 30s
      And an outside client gets "shop" over HTTPS

    @cure
    Scenario: With the feature gate off it is renewed
      Given cert-manager runs with the flags:
        | --feature-gates | ACMEHTTP01IngressPathTypeExact=false |
      When I force a renewal of the certificate for "shop"
      Then the certificate for "shop" is renewed
      And an outside client gets "shop" over HTTPS
