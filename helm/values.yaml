# No image is published: build the Dockerfile, push it, and name it here.
image:
  repository: driftnest
  tag: ""  # the chart's appVersion if empty
  digest: ""  # wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

# Any setting of `driftnest worker`, by its name. Secrets are refused here.
settings:
  brokers: kafka:9092
  topic: points
  # Names the consumer group and the output topics. The release's full name if empty.
  app: ""

# Settings that come from existing Secrets, as SETTING: {name: SECRET, key: KEY}.
# Passwords, tokens, certificates and keys are mounted as files; any other becomes a variable.
secrets: {}
#  sasl-password: {name: kafka-user, key: password}
#  tls-ca: {name: kafka-ca, key: ca.crt}

# The API and the live view show model data, so they need a token. The chart makes one,
# unless secrets.api-token names yours, or this opens them to whatever can reach a pod.
openApi: false

# If null, one worker starts, and upgrades leave the number to `kubectl scale`.
# A worker beyond the number of input partitions stands by.
replicas: null

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}  # Keep it 1 GB above settings.model-memory.

# Each pod's copy of its models. Kafka holds them too, so a lost volume only slows a start.
# A change here replaces the StatefulSet, under another name, and leaves the old volume claims for you to delete.
persistence:
  enabled: true
  size: 5Gi
  storageClass: ""

startupProbe: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
readinessProbe: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
terminationGracePeriodSeconds: 30

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Relays drift events to a webhook or Alertmanager, with the workers' Kafka connection.
relay:
  enabled: false
  # Any setting of `driftnest watch`.
  settings: {}
  #  alertmanager: http://alertmanager-operated.monitoring:9093
  secrets: {}
  #  webhook: {name: slack, key: url}
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 512Mi}

# Lets only these peers, and the other workers, reach a worker's port.
networkPolicy:
  enabled: false
  from: []
  #  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}

# These two need the Prometheus Operator. Give the labels that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Alerts of files/alerts.yaml to leave out, and fields to change, by the alert's name.
  disabled: []
  overrides: {}
  #  DriftnestInputStopped: {for: 6h, labels: {severity: critical}}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Scales the workers on consumer lag, in place of `replicas`. Needs KEDA 2.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  lagPerReplica: 500000
  # Each change of scale hands partitions over, so shrink slowly.
  scaleDownWindowSeconds: 900
  # A TriggerAuthentication of your own. If empty, KEDA logs in as the workers do.
  triggerAuthentication: ""

# Only for `helm template --show-only templates/reset-job.yaml`: flags of `driftnest reset`,
# as {from: committed|start|now, model: NAME}.
reset: {}

# These apply to every pod.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
serviceAccount:
  create: true
  name: ""
  annotations: {}
podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
