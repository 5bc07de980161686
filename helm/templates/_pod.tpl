{{/* What the workers and the relay share. Each takes a list of the root context and a component. */}}

{{- define "driftnest.podMetadata" -}}
{{- $values := (first .).Values -}}
labels:
  {{- merge (include "driftnest.labels" . | fromYaml) $values.podLabels | toYaml | nindent 2 }}
annotations:
  {{- $checksum := dict "checksum/settings" (include "driftnest.config" . | sha256sum) }}
  {{- merge $checksum $values.podAnnotations | toYaml | nindent 2 }}
{{- end -}}

{{- define "driftnest.podSpec" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "driftnest.serviceAccount" $root }}
automountServiceAccountToken: false
{{- /* A Service called driftnest would set DRIFTNEST_PORT=tcp://..., which is one of the settings. */}}
enableServiceLinks: false
securityContext:
  {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- range list "terminationGracePeriodSeconds" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- if get $root.Values . }}
{{ pick $root.Values . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "driftnest.container" -}}
{{- $root := first . -}}
{{- $image := $root.Values.image -}}
name: {{ last . }}
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository ($image.tag | default $root.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml $root.Values.securityContext | nindent 2 }}
{{- end -}}

{{- define "driftnest.env" -}}
{{- $root := first . -}}
- name: DRIFTNEST_CONFIG
  value: /etc/driftnest/settings/{{ last . }}.toml
{{- range $name, $source := include (printf "driftnest.%s.secrets" (last .)) $root | fromJson }}
{{- $path := include "driftnest.pathSetting" $name }}
- name: DRIFTNEST_{{ $path | default $name | upper | replace "-" "_" }}
  {{- if $path }}
  value: /etc/driftnest/secrets/{{ $name }}
  {{- else }}
  valueFrom:
    secretKeyRef: {{ toJson $source }}
  {{- end }}
{{- end }}
{{- with $root.Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "driftnest.volumeMounts" -}}
- {name: settings, mountPath: /etc/driftnest/settings, readOnly: true}
- {name: secrets, mountPath: /etc/driftnest/secrets, readOnly: true}
- {name: tmp, mountPath: /tmp}
{{- with (first .).Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "driftnest.volumes" -}}
{{- $root := first . -}}
{{- $files := list -}}
{{- range $name, $source := include (printf "driftnest.%s.secrets" (last .)) $root | fromJson -}}
{{- if include "driftnest.pathSetting" $name -}}
{{- $item := dict "key" $source.key "path" $name -}}
{{- $files = append $files (dict "secret" (dict "name" $source.name "items" (list $item))) -}}
{{- end -}}
{{- end -}}
- name: settings
  configMap:
    name: {{ include "driftnest.fullname" $root }}
- name: secrets
  projected:
    defaultMode: 288  # 0440
    sources:
      {{- toYaml $files | nindent 6 }}
- name: tmp
  emptyDir: {}
{{- with $root.Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end -}}
