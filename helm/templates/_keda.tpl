{{/* The workers' login under KEDA's names, as JSON: `plain` has values, and `kept` has places in Secrets. */}}
{{- define "driftnest.keda.login" -}}
{{- $settings := .Values.settings -}}
{{- $secrets := .Values.secrets -}}
{{- $plain := dict -}}
{{- $kept := dict -}}
{{- $parameters := dict
  "tls-ca" "ca" "tls-cert" "cert" "tls-key" "key" "tls-key-password" "keyPassword"
  "sasl-username" "username" "sasl-password" "password"
  "oauth-client-id" "username" "oauth-client-secret" "password"
  "oauth-token-url" "oauthTokenEndpointUri" "oauth-scope" "scopes" -}}
{{- range $name, $parameter := $parameters -}}
{{- with get $secrets $name }}{{ $_ := set $kept $parameter . }}{{ end -}}
{{- with get $settings $name }}{{ $_ := set $plain $parameter (toString .) }}{{ end -}}
{{- end -}}
{{- with $plain.scopes }}{{ $_ := set $plain "scopes" (replace " " "," .) }}{{ end -}}
{{- $extensions := list -}}
{{- range $name, $value := get $settings "oauth-extension" | default dict -}}
{{- $extensions = append $extensions (printf "%s=%v" $name $value) -}}
{{- end -}}
{{- with $extensions }}{{ $_ := set $plain "oauthExtensions" (join "," .) }}{{ end -}}
{{- $mechanisms := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" "OAUTHBEARER" "oauthbearer" -}}
{{- with get $settings "sasl-mechanism" }}{{ $_ := set $plain "sasl" (get $mechanisms .) }}{{ end -}}
{{- if or (pick $plain "ca" "cert" "key") (and $plain.sasl (not $kept.password)) -}}
{{- fail "KEDA cannot read a login from the workers' files. Give it under `secrets`, or set keda.triggerAuthentication." -}}
{{- end -}}
{{- $implied := ternary "PLAINTEXT" "SSL" (empty (or $plain.sasl $kept.ca $kept.cert)) -}}
{{- $protocol := get $settings "security-protocol" | default $implied -}}
{{- $_ := set $plain "tls" (ternary "enable" "disable" (hasSuffix "SSL" $protocol)) -}}
{{- dict "plain" $plain "kept" $kept | toJson -}}
{{- end -}}
