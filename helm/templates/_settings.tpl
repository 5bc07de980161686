{{/* Each of the first four gives JSON, as a template can return only text. */}}
{{- define "driftnest.worker.settings" -}}
{{- set (deepCopy .Values.settings) "app" (include "driftnest.app" .) | toJson -}}
{{- end -}}

{{- define "driftnest.worker.secrets" -}}
{{- $secrets := deepCopy .Values.secrets -}}
{{- if include "driftnest.makesToken" . -}}
{{- $_ := set $secrets "api-token" (dict "name" (printf "%s-api" (include "driftnest.fullname" .)) "key" "token") -}}
{{- end -}}
{{- toJson $secrets -}}
{{- end -}}

{{- define "driftnest.relay.settings" -}}
{{- $shared := include "driftnest.connection" (include "driftnest.worker.settings" . | fromJson) | fromJson -}}
{{- mergeOverwrite $shared .Values.relay.settings | toJson -}}
{{- end -}}

{{- define "driftnest.relay.secrets" -}}
{{- $shared := include "driftnest.connection" .Values.secrets | fromJson -}}
{{- range $name, $_ := .Values.relay.settings }}{{ $_ := unset $shared $name }}{{ end -}}
{{- mergeOverwrite $shared .Values.relay.secrets | toJson -}}
{{- end -}}

{{/* Those entries of a table by setting that say how to reach the app's topics. */}}
{{- define "driftnest.connection" -}}
{{- $kept := dict -}}
{{- range $name, $value := . -}}
{{- if regexMatch "^(app|brokers|security-protocol|client-property|(tls|sasl|oauth)-.*)$" $name -}}
{{- $_ := set $kept $name $value -}}
{{- end -}}
{{- end -}}
{{- toJson $kept -}}
{{- end -}}

{{- define "driftnest.makesToken" -}}
{{- $given := or (get .Values.secrets "api-token") (get .Values.secrets "api-token-file") (get .Values.settings "api-token-file") -}}
{{- if not (or $given .Values.openApi) }}true{{ end -}}
{{- end -}}

{{/* The setting that takes a path in place of this one, or nothing if it has to be a variable. */}}
{{- define "driftnest.pathSetting" -}}
{{- if regexMatch "-(ca|cert|key|file)$" . }}{{ . }}
{{- else if include "driftnest.isSecret" . }}{{ . }}-file
{{- end -}}
{{- end -}}

{{- define "driftnest.isSecret" -}}
{{- regexFind "(password|secret|token)$|^webhook$|^alertmanager$" . -}}
{{- end -}}

{{/* Refuses a setting that would put a secret in a ConfigMap, or that the chart would overrule. */}}
{{- define "driftnest.checkSettings" -}}
{{- range $name, $value := . -}}
{{- $plainAddress := and (eq $name "alertmanager") (not (regexMatch "[@?]" (toString $value))) -}}
{{- if and (include "driftnest.isSecret" $name) (not $plainAddress) -}}
{{- fail (printf "%s is secret, and settings go in a ConfigMap. Put it in a Secret, and name that under secrets." $name) -}}
{{- else if regexMatch "://[^/]*@" (toString $value) -}}
{{- fail (printf "%s holds a login, and settings go in a ConfigMap. Take it out, and give it under secrets." $name) -}}
{{- else if has $name (list "advertise" "bind" "data-dir" "instance-id" "port") -}}
{{- fail (printf "%s is set by the chart, to match the pod. Remove it from settings." $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Helm's toToml would write 168 as 168.0. JSON's scalars and arrays are TOML's too. */}}
{{- define "driftnest.toml" -}}
{{- range $name, $value := . -}}
{{- if kindIs "map" $value -}}
{{- range $key, $each := $value -}}
{{ $name }}.{{ toJson $key }} = {{ toJson $each }}
{{ end -}}
{{- else if and (kindIs "slice" $value) (has $name (list "alertmanager" "schema-registry")) -}}
{{ $name }} = {{ join "," $value | toJson }}
{{ else if not (kindIs "invalid" $value) -}}
{{ $name }} = {{ toJson $value }}
{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes a list of the root context and a component. */}}
{{- define "driftnest.config" -}}
{{- $settings := include (printf "driftnest.%s.settings" (last .)) (first .) | fromJson -}}
{{- include "driftnest.checkSettings" $settings -}}
{{- include "driftnest.toml" $settings -}}
{{- end -}}

{{/* A setting that takes several values, as one text with commas. */}}
{{- define "driftnest.commas" -}}
{{- join "," . | replace " " "" -}}
{{- end -}}
