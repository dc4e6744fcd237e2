Feature: steady-before-the-file-goes

  Scenario: The page is removed from a mounted ConfigMap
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
        healthz: ok
        nginx.conf: daemon off; master_process off; pid /tmp/p; events {} http { access_log off; server { root /site; } }
      ---
      apiVersion: v1
      kind: Pod
      metadata: {name: site, labels: {app: site}}
      spec:
        terminationGracePeriodSeconds: 0
        volumes: [{name: site, configMap: {name: site}}]
        containers:
          - name: a
            image: ${lab.image.nginx}
            command: [nginx, -c, /site/nginx.conf]
            volumeMounts: [{name: site, mountPath: /site}]
      ---
      {apiVersion: v1, kind: Service, metadata: {name: site}, spec: {selector: {app: site}, ports: [{port: 80}]}}
      """
    And a pod starts steady traffic to "http://site.${lab.namespace}.svc.cluster.local/"
    When I patch the ConfigMap "site" with:
      """
      data: {index.html: null}
      """
    # fails with: status 403
    Then no steady request has failed
