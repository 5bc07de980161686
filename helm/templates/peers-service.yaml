{{- /* Gives each pod a name, by which another worker asks it for the models that it holds. */ -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "driftnest.metadata" (list . "-peers" "peers") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "driftnest.selector" (list . "worker") | nindent 4 }}
  ports:
    - {name: http, port: {{ include "driftnest.port" . }}, targetPort: http}
