apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: LoadBalancer
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy }}
  selector: {app: {{ .Release.Name }}}
  ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  {{- range $key, $value := .Values.config }}
  {{ $key }}: {{ quote $value }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      serviceAccountName: {{ .Release.Name }}
      terminationGracePeriodSeconds: {{ add .Values.preStopSeconds 5 }}
      containers:
        - name: controller
          image: {{ quote .Values.image }}
          args:
            - --configmap={{ .Release.Namespace }}/{{ .Release.Name }}
            - --ingress.class={{ .Values.ingressClass }}
            - --publish-service={{ .Release.Namespace }}/{{ .Release.Name }}
            - --sync-period={{ .Values.syncPeriod }}
            - --disable-quic
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          readinessProbe:
            httpGet: {port: 1042, path: /healthz}
            initialDelaySeconds: {{ .Values.readinessDelaySeconds }}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- with .Values.preStopSeconds }}
          lifecycle:
            preStop: {sleep: {seconds: {{ . }}}}
          {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: {{ .Values.ingressClass }}}
spec: {controller: haproxy.org/ingress-controller/{{ .Values.ingressClass }}}
