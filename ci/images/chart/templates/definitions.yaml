{{- /* As in the official chart, the CRDs are templates, so that an upgrade changes them, and they outlive the release. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{ $.Files.Get $path | replace "\n  annotations:\n" "\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
{{- end }}
