# What every stack has and no fault edits: the application, and Traefik's rights.
apiVersion: v1
kind: ServiceAccount
metadata: {name: edge}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: edge}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lblab-ingress}
subjects: [{kind: ServiceAccount, name: edge, namespace: "${lab.namespace}"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ${lab.namespace}-edge
  # The label says that no other scenario uses this name, so the scenarios need not take turns.
  labels: {lblab.test/scenario: "true"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lblab-ingress-classes}
subjects: [{kind: ServiceAccount, name: edge, namespace: "${lab.namespace}"}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
  nginx.conf: |
    daemon off;
    master_process off;
    pid /dev/null;
    error_log stderr;
    events {}
    http {
      access_log off;
      server { listen 8080; default_type text/plain; return 200 "client: $http_x_real_ip\n"; }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      volumes: [{name: config, configMap: {name: shop}}]
      containers:
        - name: nginx
          image: ${lab.image.nginx}
          # A pod that requests no CPU gets almost none on a busy machine.
          resources: {requests: {cpu: 30m}}
          command: [nginx, -c, /config/nginx.conf]
          volumeMounts: [{name: config, mountPath: /config}]
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  selector: {app: shop}
  ports: [{name: http, port: 80, targetPort: 8080}]
