Feature: Manifests of your own

  Scenario: A real host name is issued by Pebble, through an issuer that names Let's Encrypt
    Given the "own/manifests" topology
    Then the ClusterIssuer "letsencrypt" has /:14000.dir$/ at ".spec.acme.server"
    And the certificate for "blog.example.com" is issued
    And an outside client gets "blog.example.com" over HTTPS
    And the ConfigMap "settings" in the namespace "blog-admin" has "Grüße" at ".data.title"

  Scenario: Inline manifests, their logs, and a name that the two views of DNS answer differently
    Given the "hetzner/plain" topology
    And the topology has the settings:
      | machines.old-site.runs    | nginx                                 |
      | machines.old-site.servers | "server { listen 80; return 410; }"   |
    When I apply:
      """
      apiVersion: v1
      kind: Pod
      metadata: {name: version}
      spec:
        restartPolicy: Never
        containers:
          - {name: nginx, image: "${lab.image.nginx}", command: [nginx, -v]}
      """
    Then the Pod "version" logs "nginx version"
    When in public DNS the name "shop" leads to the machine "old-site"
    And an outside client requests "http://shop/"
    Then the response status is 410
    When the node "worker" requests "http://shop/"
    Then the response status is 200
