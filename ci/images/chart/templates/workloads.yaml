{{- $namespace := .Release.Namespace }}
{{- $solver := .Values.acmesolver.image }}
{{- $parts := list
  (dict "name" "cert-manager" "component" "controller" "values" .Values "args" (list
    (print "--cluster-resource-namespace=" $namespace)
    (print "--acme-http01-solver-image=" $solver.repository ":" $solver.tag)))
  (dict "name" "cert-manager-cainjector" "component" "cainjector" "values" .Values.cainjector "args" (list))
  (dict "name" "cert-manager-webhook" "component" "webhook" "values" .Values.webhook "args" (list
    "--secure-port=10250"
    (print "--dynamic-serving-ca-secret-namespace=" $namespace)
    "--dynamic-serving-ca-secret-name=cert-manager-webhook-ca"
    (print "--dynamic-serving-dns-names=cert-manager-webhook." $namespace ".svc")))
}}
{{- range $parts }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .name }}}
---
# A throwaway cluster needs no least privilege, and a list of rights here would drift from cert-manager's needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ .name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: {{ .name }}, namespace: {{ $namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .name }}}
spec:
  # The launcher elects no leader, so two copies must never overlap.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: {{ .component }}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: {{ .component }}}
    spec:
      serviceAccountName: {{ .name }}
      terminationGracePeriodSeconds: 2
      nodeSelector: {{ toJson .values.nodeSelector }}
      tolerations: {{ toJson .values.tolerations }}
      containers:
        - name: cert-manager-{{ .component }}
          image: {{ print .values.image.repository ":" .values.image.tag | quote }}
          args: {{ concat .args .values.extraArgs | toJson }}
          {{- if eq .component "webhook" }}
          readinessProbe: {httpGet: {port: 6080, path: /healthz}, periodSeconds: 1, failureThreshold: 30}
          {{- end }}
{{- end }}
