apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-edge
  annotations:
    service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
    service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
    {{- with .Values.balancerHostname }}
    service.beta.kubernetes.io/do-loadbalancer-hostname: {{ quote . }}
    {{- end }}
spec:
  type: LoadBalancer
  selector: {app: {{ .Release.Name }}-edge}
  ports:
    - {name: http, port: 80}
    - {name: https, port: 443}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-edge}
data:
  use-proxy-protocol: "true"
  nginx.conf: |
    include /etc/nginx/modules-enabled/*.conf;
    daemon off;
    error_log stderr;
    events {}
    stream {
      server { listen 80 proxy_protocol; proxy_pass 127.0.0.1:8000; }
      server { listen 443 proxy_protocol; proxy_pass 127.0.0.1:8443; }
    }
    http {
      server { listen 8080; return 200 "Welcome to the shop\n"; }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}-edge}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}-edge}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}-edge}
      annotations:
        # Tells `lblab check` that this nginx follows the key as ingress-nginx would.
        lblab.test/ingress-nginx-configmap: {{ .Release.Name }}-edge
    spec:
      serviceAccountName: {{ .Release.Name }}-edge
      terminationGracePeriodSeconds: 1
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}-edge}}
      containers:
        - name: nginx
          image: {{ quote .Values.images.nginx }}
          command: [nginx, -c, /config/nginx.conf]
          volumeMounts:
            - {name: config, mountPath: /config}
        - name: traefik
          image: {{ quote .Values.images.traefik }}
          args:
            - --global.checkNewVersion=false
            - --entryPoints.web.address=127.0.0.1:8000
            - --entryPoints.websecure.address=127.0.0.1:8443
            - --entryPoints.websecure.http.tls=true
            - --providers.kubernetesIngress.namespaces={{ .Release.Namespace }}
            - --providers.kubernetesIngress.ingressClass=shop
            - --providers.kubernetesIngress.disableClusterScopeResources=true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }}-edge}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ .Release.Name }}-edge}
rules:
  - apiGroups: ["", discovery.k8s.io, networking.k8s.io]
    resources: [services, secrets, configmaps, endpointslices, ingresses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ .Release.Name }}-edge}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-edge}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-edge, namespace: {{ .Release.Namespace }}}
