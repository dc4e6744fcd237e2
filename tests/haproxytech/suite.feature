@shared-install
Feature: What the suite of a chart asks, on HAProxy Technologies' controller

  Background:
    Given the "haproxy" topology
    And the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    And the echo application is served as "shop"
    And I request a certificate for "shop" over HTTP-01
    And the certificate for "shop" is issued

  Scenario: A pod reaches it by its public name
    When a pod requests "https://shop/"
    Then the request succeeds

  Scenario: It serves a renewed certificate
    When I force a renewal of the certificate for "shop"
    Then the certificate for "shop" is renewed
    And an outside client gets "shop" over HTTPS

  Scenario: A rollout loses no request
    Given an outside client starts steady traffic to "https://shop/"
    When I roll the Deployment "haproxy" in the namespace "haproxy"
    Then no steady request has failed
