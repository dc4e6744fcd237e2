apiVersion: v1
kind: Service
metadata:
  name: traefik
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: LoadBalancer
  {{- with dig "spec" "externalTrafficPolicy" nil .Values.service }}
  externalTrafficPolicy: {{ . }}
  {{- end }}
  selector: {app: traefik}
  ports:
    {{- range $name, $port := .Values.ports }}
    - {name: {{ $name }}, port: {{ $port.exposedPort }}, targetPort: {{ $port.port }}}
    {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik}
spec:
  replicas: {{ .Values.deployment.replicas }}
  strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}
  selector: {matchLabels: {app: traefik}}
  template:
    metadata: {labels: {app: traefik}}
    spec:
      serviceAccountName: traefik
      containers:
        - name: traefik
          image: {{ with .Values.image }}{{ .registry }}/{{ .repository }}:{{ .tag }}{{ end }}
          lifecycle: {{ toJson .Values.deployment.lifecycle }}
          readinessProbe:
            httpGet: {port: 8080, path: /ping}
            initialDelaySeconds: {{ .Values.readinessProbe.initialDelaySeconds }}
            periodSeconds: 1
            timeoutSeconds: 5
          args:
            - --global.checkNewVersion=false
            - --ping
            - --entryPoints.traefik.address=:8080
            - --providers.kubernetesIngress
            - --providers.providersThrottleDuration=100ms
            {{- range $name, $port := .Values.ports }}
            - --entryPoints.{{ $name }}.address=:{{ $port.port }}
            {{- if $port.asDefault }}
            - --entryPoints.{{ $name }}.asDefault=true
            {{- end }}
            {{- with dig "proxyProtocol" "trustedIPs" nil $port }}
            - --entryPoints.{{ $name }}.proxyProtocol.trustedIPs={{ join "," . }}
            {{- end }}
            {{- if dig "http" "tls" "enabled" false $port }}
            - --entryPoints.{{ $name }}.http.tls=true
            {{- end }}
            {{- if dig "http" "redirections" "entryPoint" nil $port }}
            - --entryPoints.{{ $name }}.http.redirections.entryPoint.to=:443
            {{- end }}
            {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: traefik}
spec: {controller: traefik.io/ingress-controller}
