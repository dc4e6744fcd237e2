Feature: Runs that are cut short, and the one after them

  Background:
    Given the "hetzner/plain" topology

  Scenario: It has changed the lab, and is killed
    Given Pebble is stopped
    And I patch the ConfigMap "coredns" in the namespace "kube-system" with:
      """
      data: {patched: "yes"}
      """
    When I apply:
      """
      {apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: kept}, spec: {selfSigned: {}}}
      """
    Then a Certificate does not exist for 20 minutes

  Scenario: It is reinstalling cert-manager
    When cert-manager is reinstalled
    Then a Certificate does not exist for 20 minutes

  Scenario: cert-manager and Pebble work afterwards
    When I request a certificate for "shop" over DNS-01
    Then the certificate for "shop" is issued
