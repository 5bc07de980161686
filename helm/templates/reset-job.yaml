{{- if .Values.reset -}}
{{- $worker := list . "worker" -}}
{{- $labels := include "driftnest.labels" (list . "reset") -}}
{{- /* It has no fixed name, so Helm cannot install it, and no upgrade can reset the models by accident. */ -}}
apiVersion: batch/v1
kind: Job
metadata:
  generateName: {{ include "driftnest.fullname" . }}-reset-
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- merge (fromYaml $labels) .Values.podLabels | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "driftnest.podSpec" $worker | nindent 6 }}
      containers:
        - {{ include "driftnest.container" (list . "reset") | indent 10 | trim }}
          args:
            - reset
            {{- range $name, $value := .Values.reset }}
            - {{ printf "--%s=%s" $name $value | replace "$" "$$" | quote }}
            {{- end }}
          env:
            {{- include "driftnest.env" $worker | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            {{- include "driftnest.volumeMounts" $worker | nindent 12 }}
      volumes:
        {{- include "driftnest.volumes" $worker | nindent 8 }}
{{- end }}
