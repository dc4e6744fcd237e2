Feature: steady-before-a-pod-is-unready

  Scenario: The only pod's readiness probe has begun to fail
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
            readinessProbe: {exec: {command: [grep, -q, ok, /site/healthz]}, periodSeconds: 3}
      ---
      {apiVersion: v1, kind: Service, metadata: {name: site}, spec: {selector: {app: site}, ports: [{port: 80}]}}
      """
    And a pod starts steady traffic to "http://site.${lab.namespace}.svc.cluster.local/"
    # has the note: the container a restarted or became unready after a change
    When I patch the ConfigMap "site" with:
      """
      data: {healthz: bad}
      """
    # fails with: a refused connection
    Then no steady request has failed
