{{- if and .Values.keda.enabled (not .Values.keda.triggerAuthentication) -}}
{{- $login := include "driftnest.keda.login" . | fromJson -}}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "driftnest.metadata" (list . "" "scaler") | nindent 2 }}
spec:
  secretTargetRef:
    {{- range $parameter, $_ := $login.plain }}
    - {parameter: {{ $parameter }}, name: {{ include "driftnest.fullname" $ }}-keda, key: {{ $parameter }}}
    {{- end }}
    {{- range $parameter, $source := $login.kept }}
    - {parameter: {{ $parameter }}, name: {{ quote $source.name }}, key: {{ quote $source.key }}}
    {{- end }}
{{- end }}
