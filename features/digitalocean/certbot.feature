Feature: certbot behind a PROXY balancer, without Kubernetes

  certbot's standalone server does not read the PROXY header, so the ACME server's request makes no sense to it.
  Source: https://github.com/cert-manager/cert-manager/issues/466

  Background:
    Given the "digitalocean/certbot" topology

  @outage
  Scenario: Standalone certbot fails its challenge
    Given the load balancer has 1 healthy backend
    When certbot on the machine "web" asks for "shop" on port 80
    Then certbot fails with /Detail:.*(malformed HTTP|400)/
    And the ACME server's validation went through the load balancer
    And the load balancer sends PROXY v1 on its connections

  @cure
  Scenario: nginx in front takes the header off
    Given the topology has the settings:
      | machines.web.servers | "server { listen 8080 proxy_protocol; listen 80 proxy_protocol; location / { proxy_pass http://127.0.0.1:8888; } }" |
    And the load balancer has 1 healthy backend
    When certbot on the machine "web" asks for "shop" on port 8888
    Then certbot succeeds with "Successfully received certificate"
    And the ACME server's validation went through the load balancer
