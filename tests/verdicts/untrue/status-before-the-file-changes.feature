Feature: status-before-the-file-changes

  # The kubelet takes up to 90 s to show a running pod the new file.
  Scenario: status-before-the-file-changes
    Given this topology:
      """
      provider: hetzner
      """
    And I apply:
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: site}
      data:
        index.html: open
        nginx.conf: daemon off; master_process off; pid /tmp/p; events {} http { access_log off; server { root /site; } }
      ---
      apiVersion: v1
      kind: Pod
      metadata: {name: site, labels: {app: site}}
      spec:
        terminationGracePeriodSeconds: 0
        volumes: [{name: site, configMap: {name: site}}]
        containers:
          - {name: a, image: "${lab.image.nginx}", command: [nginx, -c, /site/nginx.conf], volumeMounts: [{name: site, mountPath: /site}]}
      ---
      {apiVersion: v1, kind: Service, metadata: {name: site}, spec: {selector: {app: site}, ports: [{port: 80}]}}
      """
    And a pod requests "http://site.${lab.namespace}.svc.cluster.local/"
    And the response body has "open"
    When I patch the ConfigMap "site" with:
      """
      data: {index.html: closed}
      """
    And every wait gives up after 3s
    # fails with: status 200 with "closed"
    Then the response body has "open"
