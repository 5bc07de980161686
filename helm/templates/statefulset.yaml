{{- $worker := list . "worker" -}}
{{- $name := include "driftnest.fullname" . -}}
{{- $port := include "driftnest.port" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- $metadata := include "driftnest.metadata" (list . "" "worker") | fromYaml }}
  {{- set $metadata "name" (include "driftnest.statefulSet" .) | toYaml | nindent 2 }}
spec:
  {{- if not (or .Values.keda.enabled (kindIs "invalid" .Values.replicas)) }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "driftnest.selector" $worker | nindent 6 }}
  template:
    metadata:
      {{- include "driftnest.podMetadata" $worker | nindent 6 }}
    spec:
      {{- include "driftnest.podSpec" $worker | nindent 6 }}
      containers:
        - {{ include "driftnest.container" $worker | indent 10 | trim }}
          args:
            - worker
            - --data-dir=/data
            - --bind=0.0.0.0
            - --port={{ $port }}
            - --advertise=http://$(POD_NAME).{{ $name }}-peers.{{ .Release.Namespace }}.svc:{{ $port }}
            - --instance-id=$(POD_NAME)
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- include "driftnest.env" $worker | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ $port }}}
          {{- range $probe, $path := dict "startupProbe" "/healthz" "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{ $probe }}:
            {{- merge (dict "httpGet" (dict "path" $path "port" "http")) (get $.Values $probe) | toYaml | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- include "driftnest.volumeMounts" $worker | nindent 12 }}
      volumes:
        {{- include "driftnest.volumes" $worker | nindent 8 }}
        {{- if not .Values.persistence.enabled }}
        - name: data
          emptyDir: {}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
