Feature: misspelt-metadata-key

  # The key is annotation, not annotations. kubectl refuses the Service.
  Scenario: misspelt-metadata-key
    Given this topology:
      """
      provider: hetzner
      cloud: {speed: 60}
      """
    # fails with: annotation: field not declared in schema
    When I apply:
      """
      apiVersion: v1
      kind: Service
      metadata:
        name: web
        annotation: {load-balancer.hetzner.cloud/uses-proxyprotocol: "true"}
      spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
      """
    Then the Service "web" has /./ at ".status.loadBalancer.ingress[0].ip"
