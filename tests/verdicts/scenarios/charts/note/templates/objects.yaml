# Each rendering differs, so its generation counts them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: random}
spec:
  replicas: 0
  selector: {matchLabels: {app: random}}
  template:
    metadata: {labels: {app: random}, annotations: {rendering: {{ randAlpha 16 }}}}
    spec: {containers: [{name: main, image: "${lab.image.nginx}"}]}
{{- if .Values.optional }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: optional}, data: {here: "yes"}}
{{- end }}
