Feature: Certificates from Vault

  With a secretName unlike the Certificate's name, an early cert-manager logged in and issued without end. That was
  fixed by https://github.com/cert-manager/cert-manager/pull/1048, so these guard the fix. Vault does the counting.

  @cure
  Scenario: A Certificate whose Secret has another name is signed once, and stays so
    Given a Vault issuer "vault"
    When I request a certificate for "shop" from the "vault" issuer with the settings:
      | secretName | something-else |
    Then the certificate for "shop" is issued
    And Vault has signed exactly 1 certificate, and no more for 10s
    And Vault has seen at most 6 logins
    And the chain issued for "shop"
    And the strict profile accepts the chain
    And lblab explain reports no error

  @outage
  Scenario: The same count catches a real reissue loop
    A certificate that is backdated by far more than it has left is due for renewal as soon as it is signed.

    Given a Vault issuer "vault" with the settings:
      | maxTtl   | 5m |
      | backdate | 1h |
    When I request a certificate for "shop" from the "vault" issuer with the settings:
      | secretName | something-else |
    Then the certificate for "shop" is issued
    And the step "Vault has signed exactly 1 certificate, and no more for 60s" fails with /it has signed [0-9]+/
    And the step "Vault has signed exactly 1 distinct request, and no more for 60s" fails with /it has signed [0-9]+/
    And the Certificate "shop" has an event with "Renewing certificate as renewal was scheduled"

  Scenario: A short-lived certificate renews unprompted and once, with a fresh login
    Given a Vault issuer "vault" with the settings:
      | maxTtl   | 60s |
      | tokenTtl | 15s |
    When I request a certificate for "shop" from the "vault" issuer
    Then the certificate for "shop" is issued
    And the certificate for "shop" is renewed
    And Vault has signed exactly 2 certificates, and no more for 5s
    And Vault's last signing used a login made after the first token had expired

  @outage
  Scenario: A policy that does not cover the signing path denies the request
    Given a Vault issuer "vault" with the settings:
      | policyPath | pki/issue/lblab |
    When I request a certificate for "shop" from the "vault" issuer
    Then the certificate for "shop" is held up by /(?s)pki.sign.lblab.*403.*permission denied/
    And lblab explain reports the error "issuance-failed" for "shop" with "permission denied"
    And Vault has signed exactly 0 certificates, and no more for 1s

  @ANY-5 @outage @cure @cert-manager>=1.16
  Scenario: A renewal waits while Vault is down, and finishes by itself when it is back
    Up to cert-manager 1.15.0 it stayed pending for good: https://github.com/cert-manager/cert-manager/issues/4620
    A retry that is already queued can send the renewal's request a second time, so requests are counted.

    Given a Vault issuer "vault"
    And I request a certificate for "shop" from the "vault" issuer
    And the certificate for "shop" is issued
    When Vault is stopped
    And I force a renewal of the certificate for "shop"
    Then the CertificateRequest "shop-2" has "Pending" at ".status.conditions[?(@.type=='Ready')].reason"
    And the certificate for "shop" is held up by /Failed to initialise vault client.*(dial tcp|no route)/
    And the certificate for "shop" is not renewed for 2s
    And lblab explain reports the warning "cannot-renew" for "shop"
    When Vault is restored
    Then the certificate for "shop" is renewed
    And Vault has signed exactly 2 distinct requests, and no more for 1s
    And lblab explain reports no error
