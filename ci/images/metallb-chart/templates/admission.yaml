# The controller looks for these three by name, and fills in their certificate.
apiVersion: v1
kind: Secret
metadata: {name: metallb-webhook-cert}
---
apiVersion: v1
kind: Service
metadata: {name: metallb-webhook-service}
spec:
  selector: {app.kubernetes.io/component: controller}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: metallb-webhook-configuration}
webhooks:
{{- $plurals := dict "ipaddresspool" "ipaddresspools" "l2advertisement" "l2advertisements" "bgpadvertisement"
  "bgpadvertisements" "bgppeer" "bgppeers" "community" "communities" "bfdprofile" "bfdprofiles" }}
{{- range $kind, $plural := $plurals }}
{{- $version := ternary "v1beta2" "v1beta1" (eq $kind "bgppeer") }}
  - name: {{ $kind }}validationwebhook.metallb.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        namespace: {{ $.Release.Namespace }}
        name: metallb-webhook-service
        path: /validate-metallb-io-{{ $version }}-{{ $kind }}
    rules:
      - apiGroups: [metallb.io]
        apiVersions: [{{ $version }}]
        operations: [CREATE, {{ ternary "DELETE" "UPDATE" (eq $kind "bfdprofile") }}]
        resources: [{{ $plural }}]
{{- end }}
