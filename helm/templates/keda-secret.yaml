{{- if and .Values.keda.enabled (not .Values.keda.triggerAuthentication) -}}
{{- /* Nothing here is secret, but KEDA takes these parameters only through a TriggerAuthentication. */ -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "driftnest.metadata" (list . "-keda" "scaler") | nindent 2 }}
stringData:
  {{- (include "driftnest.keda.login" . | fromJson).plain | toYaml | nindent 2 }}
{{- end }}
