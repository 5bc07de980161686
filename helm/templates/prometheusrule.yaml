{{- if .Values.prometheusRule.enabled -}}
{{- $options := .Values.prometheusRule -}}
{{- $name := include "driftnest.fullname" . -}}
{{- /* A ServiceMonitor's job is named after its Service. */ -}}
{{- $release := printf "job=%q, namespace=%q" $name .Release.Namespace -}}
{{- $group := first (.Files.Get "files/alerts.yaml" | replace `job="driftnest"` $release | fromYaml).groups -}}
{{- $known := list -}}
{{- $rules := list -}}
{{- range $group.rules -}}
{{- $known = append $known .alert -}}
{{- if not (has .alert $options.disabled) -}}
{{- $rules = append $rules (mergeOverwrite . (get $options.overrides .alert | default dict)) -}}
{{- end -}}
{{- end -}}
{{- range concat $options.disabled (keys $options.overrides) -}}
{{- if not (has . $known) -}}
{{- fail (printf "prometheusRule names %s, which is not an alert. They are %s." . (join ", " $known)) -}}
{{- end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "driftnest.metadata" (list . "" "worker" $options.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
