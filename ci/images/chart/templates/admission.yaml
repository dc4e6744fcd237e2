apiVersion: v1
kind: Service
metadata: {name: cert-manager-webhook}
spec:
  selector: {app.kubernetes.io/component: webhook}
  ports: [{name: https, port: 443, targetPort: 10250}]
{{- range $kind, $path := dict "Mutating" "/mutate" "Validating" "/validate" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: cert-manager-webhook
  annotations: {cert-manager.io/inject-ca-from-secret: {{ $.Release.Namespace }}/cert-manager-webhook-ca}
webhooks:
  - name: webhook.cert-manager.io
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig:
      service: {namespace: {{ $.Release.Namespace }}, name: cert-manager-webhook, path: {{ $path }}}
    rules:
      {{- if eq $kind "Mutating" }}
      - {apiGroups: [cert-manager.io], apiVersions: [v1], operations: [CREATE], resources: [certificaterequests]}
      {{- else }}
      - {apiGroups: [cert-manager.io, acme.cert-manager.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["*/*"]}
      {{- end }}
{{- end }}
