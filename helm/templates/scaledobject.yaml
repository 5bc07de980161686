{{- if .Values.keda.enabled -}}
{{- $keda := .Values.keda -}}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) -}}
{{- fail "keda.minReplicas is above keda.maxReplicas. Lower it, or raise the other." -}}
{{- end -}}
{{- range $name, $_ := pick .Values.secrets "app" "brokers" "topic" "sasl-mechanism" "security-protocol" -}}
{{- fail (printf "KEDA needs %s as plain text. Move it from secrets to settings." $name) -}}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "driftnest.metadata" (list . "" "scaler") | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: {{ include "driftnest.statefulSet" . }}
  minReplicaCount: {{ $keda.minReplicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ int $keda.scaleDownWindowSeconds }}
  triggers:
    {{- range $topic := include "driftnest.commas" .Values.settings.topic | splitList "," }}
    - type: kafka
      metadata:
        bootstrapServers: {{ include "driftnest.commas" $.Values.settings.brokers | quote }}
        consumerGroup: {{ include "driftnest.app" $ | quote }}
        topic: {{ quote $topic }}
        lagThreshold: {{ int $keda.lagPerReplica | quote }}
        # As the workers do. KEDA's own default is latest.
        offsetResetPolicy: earliest
        # KEDA's default is older than any protocol that Kafka 4 speaks.
        version: "2.8.0"
      authenticationRef:
        name: {{ $keda.triggerAuthentication | default (include "driftnest.fullname" $) }}
    {{- end }}
{{- end }}
