{{- $earlier := lookup "example.test/v1" "Widget" .Release.Namespace "state" }}
apiVersion: example.test/v1
kind: Widget
metadata: {name: state}
spec:
  look: {{ .Values.colour }} and {{ .Values.size }}
  earlier: {{ dig "spec" "look" "nothing" $earlier }}
  knowsGateways: {{ .Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/HTTPRoute" }}
  mode: 0644
---
{apiVersion: v1, kind: Namespace, metadata: {name: {{ .Release.Name }}-jobs, labels: {team: shop}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hook-{{ .Release.Revision }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: main
          image: registry.example.test/migrate:1
          imagePullPolicy: Always
          command: [sh, -c, {{ quote .Values.hook }}]
---
apiVersion: v1
kind: Pod
metadata: {name: never, annotations: {helm.sh/hook: test}}
spec: {containers: [{name: main, image: registry.example.test/absent:1}]}
{{- if .Values.edge }}
---
apiVersion: v1
kind: Service
metadata: {name: edge, annotations: {example.test/theirs: "yes"}}
spec: {type: LoadBalancer, ports: [{port: 80}]}
{{- end }}
