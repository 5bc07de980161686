apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftnest.metadata" (list . "" "worker") | nindent 2 }}
data:
  worker.toml: |
    {{- include "driftnest.config" (list . "worker") | trim | nindent 4 }}
  {{- if .Values.relay.enabled }}
  relay.toml: |
    {{- include "driftnest.config" (list . "relay") | trim | nindent 4 }}
  {{- end }}
