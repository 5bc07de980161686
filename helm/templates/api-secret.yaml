{{- if include "driftnest.makesToken" . -}}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (printf "%s-api" (include "driftnest.fullname" .)) -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "driftnest.metadata" (list . "-api" "worker") | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $existing | quote }}
{{- end }}
