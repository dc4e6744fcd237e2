Feature: record-of-a-deleted-object

  Scenario: No object has the name any more
    Given the "hetzner/plain" topology
    And I apply:
      """
      {apiVersion: v1, kind: Service, metadata: {name: names, annotations: {external-dns.alpha.kubernetes.io/hostname: shop.example.com}}, spec: {ports: [{port: 80}]}}
      """
    When I delete the Service "names"
    And every wait gives up after 8s
    And an outside client requests "http://shop.example.com/"
    # fails with: shop.example.com: 
    Then the request succeeds
