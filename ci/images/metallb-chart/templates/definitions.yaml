{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{ $.Files.Get $path }}
{{- if contains "bgppeers" $path }}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1beta1, v1beta2]
      clientConfig:
        service: {namespace: {{ $.Release.Namespace }}, name: metallb-webhook-service, path: /convert}
{{- end }}
{{- end }}
