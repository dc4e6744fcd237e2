@kubernetes>=1.31
Feature: The PROXY hairpin with kube-proxy in nftables mode

  kube-proxy captures the balancer's address in this mode as it does with iptables, and the same cures hold.

  Background:
    Given the "digitalocean/proxy-protocol" topology
    And the topology has the settings:
      | cluster.kubeProxyMode | nftables |

  @outage
  Scenario: The self check bypasses the balancer under nftables too
    When I request a certificate for "shop" over HTTP-01
    Then the Challenge for "shop" is stuck with /EOF|connection reset/
    And the ingress logs "broken header"
    And the load balancer never saw the self check
    When the node "worker" requests "http://127.0.0.1:10249/proxyMode"
    Then the response body has /^nftables$/
    And lblab check reports the error "proxy-hairpin"
    And lblab explain reports the error "proxy-hairpin"

  @cure
  Scenario: A hostname in the status cures it
    Given the ingress Service has the annotations:
      | service.beta.kubernetes.io/do-loadbalancer-hostname | lb.example.test |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: A proxy that adds the header cures it
    Given I apply the file "manifests/hairpin-proxy.yaml"
    And in the cluster's DNS the name "shop" leads to the Service "hairpin-proxy"
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the load balancer never saw the self check
    And lblab check reports no error
    And lblab explain reports no error

  @cure
  Scenario: ipMode Proxy, which Hetzner's controller sets, cures it
    Given the "hetzner/proxy-protocol" topology
    And the topology has the settings:
      | cluster.kubeProxyMode | nftables |
    When I request a certificate for "shop" over HTTP-01
    Then the certificate for "shop" is issued
    And the self check went through the load balancer
    And lblab check reports no error
    And lblab explain reports no error
