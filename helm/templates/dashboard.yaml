{{- if .Values.dashboard.enabled -}}
{{- $release := printf "%s/%s" .Release.Namespace (include "driftnest.fullname" .) -}}
{{- /* Grafana keeps one dashboard for each uid and title, so each release needs its own. */ -}}
{{- $identity := dict "uid" (printf "driftnest-%s" (sha256sum $release | trunc 12)) "title" (printf "driftnest (%s)" $release) -}}
{{- $selector := printf `job=\"%s\", namespace=\"%s\"` (include "driftnest.fullname" .) .Release.Namespace -}}
{{- $dashboard := .Files.Get "files/dashboard.json" | replace `job=\"driftnest\"` $selector | fromJson -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftnest.metadata" (list . "-dashboard" "dashboard" .Values.dashboard.labels) | nindent 2 }}
  annotations:
    {{- toYaml .Values.dashboard.annotations | nindent 4 }}
data:
  {{ $identity.uid }}.json: {{ mergeOverwrite $dashboard $identity | toJson | quote }}
{{- end }}
