Feature: coloured-log

  # A person who reads the log sees error="service not found". Traefik puts colour codes inside it.
  Scenario: coloured-log
    Given this topology:
      """
      provider: hetzner
      cloud: {speed: 20}
      ingress: {kind: traefik}
      """
    And I apply:
      """
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: broken}
      spec:
        ingressClassName: lblab
        rules:
          - host: shop.${lab.domain}
            http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: missing, port: {number: 80}}}}]}
      """
    And the ingress logs "service not found"
    # fails with: error="service not found"
    Then the ingress does not log 'error="service not found"'
