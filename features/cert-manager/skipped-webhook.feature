Feature: The mutating webhook is skipped

  On OVHcloud every CertificateRequest was denied. The thread only guesses at the cause: the API server calls the
  validating webhook without the mutating one, which fills in who asked. That guess gives the same errors here. The
  cure that the thread confirms is a restart of the control plane and a reinstall of cert-manager.
  Source: https://github.com/cert-manager/cert-manager/issues/4418

  Background:
    Given a self-signed issuer "self"
    And a CA issuer "ca" signed by "self"
    And I patch the MutatingWebhookConfiguration "cert-manager-webhook" with:
      """
      webhooks:
        - name: webhook.cert-manager.io
          objectSelector: {matchLabels: {never: set}}
      """
    And the API server refuses this with "spec.username: Forbidden":
      """
      apiVersion: cert-manager.io/v1
      kind: CertificateRequest
      metadata: {name: witness}
      spec: {request: bm8=, issuerRef: {name: self}}
      """

  @outage @cure @serial
  Scenario: No request appears for any issuer, until the webhook is restored
    Given a Vault issuer "vault"
    When I request a certificate for "one" from the "self" issuer
    And I request a certificate for "two" from the "ca" issuer
    And I request a certificate for "three" from the "vault" issuer
    And I request a certificate for "four" over DNS-01
    Then the Certificate "one" has an event with /spec.uid: Forbidden.*spec.username: Forbidden.*spec.groups: Forbidden/
    And the Certificate "two" has an event with "spec.username: Forbidden"
    And the Certificate "three" has an event with "spec.username: Forbidden"
    And the Certificate "four" has an event with "spec.username: Forbidden"
    And the CertificateRequest "one-1" does not exist for 2s
    And the CertificateRequest "two-1" does not exist
    And the CertificateRequest "three-1" does not exist
    And the CertificateRequest "four-1" does not exist
    And lblab explain reports the error "not-issued" for "one" with "spec.username: Forbidden"
    When I restore the MutatingWebhookConfiguration "cert-manager-webhook"
    Then the certificate for "one" is issued
    And the certificate for "two" is issued
    And the certificate for "three" is issued
    And the CertificateRequest "one-1" has "system:serviceaccount:cert-manager:cert-manager" at ".spec.username"

  @cure @serial
  Scenario: Issuance works after a control-plane restart and a reinstall
    Given I request a certificate for "one" from the "ca" issuer
    And the Certificate "one" has an event with "spec.username: Forbidden"
    When the node "control-plane" is rebooted
    And cert-manager is reinstalled
    Then the certificate for "one" is issued
    And lblab explain reports no error
