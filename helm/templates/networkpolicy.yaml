{{- if .Values.networkPolicy.enabled -}}
{{- $workers := include "driftnest.selector" (list . "worker") -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "driftnest.metadata" (list . "" "worker") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- $workers | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: http
      from:
        - podSelector:
            matchLabels:
              {{- $workers | nindent 14 }}
        {{- with .Values.networkPolicy.from }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
