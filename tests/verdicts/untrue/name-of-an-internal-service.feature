Feature: name-of-an-internal-service

  Scenario: The name is that of another Service's internal balancer
    Given the "hetzner/plain" topology
    And I apply:
      """
      apiVersion: v1
      kind: Service
      metadata:
        name: admin
        annotations:
          external-dns.alpha.kubernetes.io/hostname: admin.example.com
          load-balancer.hetzner.cloud/location: nbg1
          load-balancer.hetzner.cloud/disable-public-network: "true"
          load-balancer.hetzner.cloud/use-private-ip: "true"
      spec: {type: LoadBalancer, selector: {app: nothing}, ports: [{port: 80}]}
      """
    And every wait gives up after 8s
    When an outside client requests "http://admin.example.com/"
    # fails with: a timeout
    Then the request succeeds
