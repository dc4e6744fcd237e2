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
    - {name: http, port: 80, targetPort: 8000}
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  minReadySeconds: {{ .Values.minReadySeconds }}
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      serviceAccountName: {{ .Release.Name }}
      terminationGracePeriodSeconds: {{ add .Values.graceSeconds 2 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector: {matchLabels: {app: {{ .Release.Name }}}}
      containers:
        - name: traefik
          image: {{ with .Values.image }}{{ printf "%s/%s:%s" .registry .repository .tag | quote }}{{ end }}
          args:
            - --global.checkNewVersion=false
            - --log.level={{ .Values.logLevel }}
            - --providers.kubernetesIngress.ingressClass={{ .Release.Name }}
            - --providers.providersThrottleDuration=100ms
            - --ping
            - --entryPoints.traefik.address=:8080
            - --entryPoints.websecure.http.tls=true
            {{- range $name, $port := dict "web" 8000 "websecure" 8443 }}
            - --entryPoints.{{ $name }}.address=:{{ $port }}
            - --entryPoints.{{ $name }}.transport.lifeCycle.requestAcceptGraceTimeout={{ $.Values.graceSeconds }}s
            {{- with $.Values.trustedIPs }}
            - --entryPoints.{{ $name }}.proxyProtocol.trustedIPs={{ join "," . }}
            {{- end }}
            {{- end }}
          startupProbe:
            httpGet: {port: 8080, path: /ping}
            initialDelaySeconds: {{ .Values.warmUpSeconds }}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
---
# Older charts choose its version so, which needs a cluster to ask.
apiVersion: {{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" | ternary "policy/v1" "policy/v1beta1" }}
kind: PodDisruptionBudget
metadata: {name: {{ .Release.Name }}}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: {{ .Release.Name }}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: {{ .Release.Name }}}
spec: {controller: traefik.io/ingress-controller}
