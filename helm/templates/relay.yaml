{{- if .Values.relay.enabled -}}
{{- $relay := list . "relay" -}}
{{- $given := merge (dict) .Values.relay.settings .Values.relay.secrets -}}
{{- if not (pick $given "webhook" "webhook-file" "alertmanager" "alertmanager-file") -}}
{{- fail "The relay is enabled, but has nowhere to send alerts. Set relay.secrets.webhook or relay.settings.alertmanager." -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "driftnest.metadata" (list . "-relay" "relay") | nindent 2 }}
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "driftnest.selector" $relay | nindent 6 }}
  template:
    metadata:
      {{- include "driftnest.podMetadata" $relay | nindent 6 }}
    spec:
      {{- include "driftnest.podSpec" $relay | nindent 6 }}
      containers:
        - {{ include "driftnest.container" $relay | indent 10 | trim }}
          args: [watch]
          env:
            {{- include "driftnest.env" $relay | nindent 12 }}
          resources:
            {{- toYaml .Values.relay.resources | nindent 12 }}
          volumeMounts:
            {{- include "driftnest.volumeMounts" $relay | nindent 12 }}
      volumes:
        {{- include "driftnest.volumes" $relay | nindent 8 }}
{{- end }}
