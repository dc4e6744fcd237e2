{{/* What Argo CD's templates have and Helm's lack. go_rewrite.rs puts in the calls. */}}

{{/* Takes whether a missing key is an error, a value, and keys to follow from it. Fails where Argo CD would. */}}
{{- define "lblab.keys" }}
  {{- $isStrict := first . }}
  {{- $value := index . 1 }}
  {{- $isMissing := not $isStrict }}
  {{- range slice . 2 }}
    {{- if typeIs "map[string]interface {}" $value }}
      {{- $isMissing = not (hasKey $value .) }}
      {{- if and $isStrict $isMissing }}{{ fail (printf "there is no key %q, and missingkey=error is set" .) }}{{ end }}
      {{- $value = index $value . }}
    {{- else if and (kindIs "invalid" $value) (not $isMissing) }}
      {{- fail (printf "the key %q is looked up in null" .) }}
    {{- end }}
  {{- end -}}
  ok
{{- end }}

{{- define "lblab.normalize" }}
  {{- regexReplaceAll "[^a-z0-9.-]" (lower .) "-" | trunc 253 | trimAll ".-" }}
{{- end }}

{{/* Takes the greatest length, whether to cut at the end of a word, and the text. */}}
{{- define "lblab.slugify" }}
  {{- $length := index . 0 }}
  {{- $atWord := index . 1 }}
  {{- $slug := include "lblab.normalize" (index . 2) }}
  {{- if not $atWord }}{{ $slug = trunc $length $slug }}{{ end }}
  {{- $slug = regexReplaceAll "[.-]+" $slug "-" | trimAll "-" }}
  {{- if and $length (gt (len $slug) $length) }}
    {{- $slug = regexReplaceAll "-[^-]*$" (trunc (int (add1 $length)) $slug) "" | trunc $length }}
  {{- end }}
  {{- $slug }}
{{- end }}

{{/* These hand a text on if it parses. Helm's functions return their error as data, where Argo CD's fail. */}}
{{- define "lblab.fromYaml" }}
  {{- if hasKey (fromYaml .) "Error" }}{{ fail "fromYaml is given no YAML map" }}{{ end }}
  {{- . }}
{{- end }}

{{- define "lblab.fromYamlArray" }}
  {{- if fromYamlArray . | first | toString | hasPrefix "error " }}
    {{- fail "fromYamlArray is given no YAML list" }}
  {{- end }}
  {{- . }}
{{- end }}
