{{- define "pod" }}
      serviceAccountName: metallb
      terminationGracePeriodSeconds: 0
      nodeSelector: {{ toJson .part.nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      containers:
        - name: {{ .name }}
          image: {{ print .part.image.repository ":" .part.image.tag | quote }}
          args: {{ concat .args (list (print "--log-level=" .part.logLevel) (print "--lb-class=" .class)) | toJson }}
          resources: {{ toJson .part.resources }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: metallb}
---
# A throwaway cluster needs no least privilege, and a list of rights here would drift from MetalLB's needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: metallb}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: metallb, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metallb-controller}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: metallb, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: metallb, app.kubernetes.io/component: controller}
    spec:
      {{- $args := list "--ml-secret-name=metallb-memberlist" "--deployment=metallb-controller" }}
      {{- template "pod" dict "name" "controller" "part" .Values.controller "args" $args
        "tolerations" .Values.controller.tolerations "class" .Values.loadBalancerClass }}
          env:
            - {name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          readinessProbe: {httpGet: {port: 17472, path: /readyz}, periodSeconds: 1, failureThreshold: 30}
          volumeMounts: [{name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs}]
      volumes: [{name: certificate, secret: {secretName: metallb-webhook-cert}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: metallb-speaker}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: metallb, app.kubernetes.io/component: speaker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: metallb, app.kubernetes.io/component: speaker}
    spec:
      hostNetwork: true
      {{- $args = list (print "--ignore-exclude-lb=" .Values.speaker.ignoreExcludeLB) "--ml-bindport=7946"
        "--ml-labels=app.kubernetes.io/component=speaker" "--ml-secret-key-path=/etc/memberlist" }}
      {{- with .Values.speaker.gratuitousARPInterval }}
      {{- $args = append $args (printf "--gratuitous-arp-interval=%v" .) }}
      {{- end }}
      {{- $tolerations := .Values.speaker.tolerations }}
      {{- if .Values.speaker.tolerateMaster }}
      {{- $tolerations = append $tolerations (dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists") }}
      {{- end }}
      {{- template "pod" dict "name" "speaker" "part" .Values.speaker "args" $args
        "tolerations" $tolerations "class" .Values.loadBalancerClass }}
          env:
            - {name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: METALLB_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: METALLB_ML_BIND_ADDR, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          readinessProbe: {httpGet: {host: 127.0.0.1, port: 17472, path: /readyz}, periodSeconds: 1, failureThreshold: 30}
          volumeMounts: [{name: memberlist, mountPath: /etc/memberlist}]
      volumes: [{name: memberlist, secret: {secretName: metallb-memberlist}}]
