apiVersion: v1
kind: Service
metadata:
  {{- include "driftnest.metadata" (list . "" "worker") | nindent 2 }}
spec:
  type: ClusterIP
  selector:
    {{- include "driftnest.selector" (list . "worker") | nindent 4 }}
  ports:
    - {name: http, port: {{ include "driftnest.port" . }}, targetPort: http}
