{{/* Short enough for the suffixes that a StatefulSet adds to its pods' names and labels. */}}
{{- define "driftnest.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/*
Kubernetes refuses to change a StatefulSet's volume claims. So any but the default ones are part of its
name, and Helm replaces it when they change.
*/}}
{{- define "driftnest.statefulSet" -}}
{{- $name := include "driftnest.fullname" . -}}
{{- $volume := .Values.persistence -}}
{{- $claim := ternary (printf "%s/%s" $volume.size $volume.storageClass) "none" $volume.enabled -}}
{{- if eq $claim "5Gi/" -}}
{{- $name -}}
{{- else -}}
{{- printf "%s-%s" ($name | trunc 46 | trimSuffix "-") (printf "%s/%s" $name $claim | sha256sum | trunc 5) -}}
{{- end -}}
{{- end -}}

{{- define "driftnest.app" -}}
{{- .Values.settings.app | default (include "driftnest.fullname" .) -}}
{{- end -}}

{{- define "driftnest.port" -}}6066{{- end -}}

{{/* The next two take a list of the root context and a component. */}}
{{- define "driftnest.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "driftnest.labels" -}}
{{- $root := first . -}}
{{ include "driftnest.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes a list of the root context, a suffix for the name, a component and further labels. */}}
{{- define "driftnest.metadata" -}}
{{- $root := first . -}}
name: {{ include "driftnest.fullname" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- $own := include "driftnest.labels" (list $root (index . 2)) | fromYaml }}
  {{- merge $own (slice . 3 | first | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- define "driftnest.serviceAccount" -}}
{{- $account := .Values.serviceAccount -}}
{{- $account.name | default (ternary (include "driftnest.fullname" .) "default" $account.create) -}}
{{- end -}}
