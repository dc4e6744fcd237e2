Feature: Scenarios that make or change what the lab shares

  Scenario: An ingress class, an ACME account and a Challenge that is stuck
    Given the "digitalocean/proxy-protocol" topology
    And the topology has the settings:
      | ingress.class | nginx |
    When I apply:
      """
      apiVersion: cert-manager.io/v1
      kind: ClusterIssuer
      metadata: {name: shared}
      spec:
        acme:
          server: ${lab.acmeServer}
          privateKeySecretRef: {name: shared-account}
          solvers: [{http01: {ingress: {ingressClassName: nginx}}}]
      """
    And I request a certificate for "shop.example.com" from the "shared" issuer with the settings:
      | issuerRef.kind | ClusterIssuer |
    Then a Challenge has /self check/ at ".status.reason"
    And the Secret "shared-account" in the namespace "cert-manager" has "Opaque" at ".type"
    When I patch the ClusterIssuer "shared" with:
      """
      spec: {acme: {privateKeySecretRef: {name: second-account}}}
      """
    And I delete the ClusterIssuer "shared"

  Scenario: A finalizer whose controller is gone
    Given the "hetzner/plain" topology
    When I apply:
      """
      {apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: held-back}}
      """
    And I patch the ConfigMap "held" in the namespace "held-back" with:
      """
      metadata: {finalizers: [example.test/forever]}
      """
    Then the ConfigMap "held" in the namespace "held-back" has "example.test/forever" at ".metadata.finalizers[0]"

  Scenario: A program of the scenario's changes an object of the lab's
    Given the "hetzner/plain" topology
    When I apply:
      """
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: operator}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
      subjects: [{kind: ServiceAccount, name: default, namespace: default}]
      ---
      apiVersion: v1
      kind: Pod
      metadata: {name: operator}
      spec:
        restartPolicy: OnFailure
        containers:
          - name: main
            image: ${lab.image.nginx}
            command: [sh, -c]
            args:
              - |
                token=$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)
                cat >/tmp/conf <<END
                daemon off; error_log stderr; pid /tmp/pid; events {}
                http { access_log off; server { listen 80; location / {
                  proxy_method PATCH;
                  proxy_set_header Authorization "Bearer $token";
                  proxy_set_header Content-Type application/merge-patch+json;
                  proxy_set_body '{"data": {"rewritten": "yes"}}';
                  proxy_pass https://$KUBERNETES_SERVICE_HOST/api/v1/namespaces/kube-system/configmaps/coredns;
                } } }
                END
                exec nginx -c /tmp/conf
            # Each probe makes nginx send the patch.
            readinessProbe: {httpGet: {port: 80}, periodSeconds: 1}
        terminationGracePeriodSeconds: 0
      """
    Then the ConfigMap "coredns" in the namespace "kube-system" has "yes" at ".data.rewritten"
