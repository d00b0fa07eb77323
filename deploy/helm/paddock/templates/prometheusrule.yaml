{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.serviceMonitor.enabled }}{{ fail "prometheusRule.enabled needs serviceMonitor.enabled, whose job the rules watch" }}{{ end }}
{{- /* The operator names a job after the Service that it scrapes, and the read replicas' is named to match. */}}
{{- $release := printf `job=~"%s-(peers|replicas)", namespace="%s"` (include "paddock.name" .) .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "paddock.name" . }}
  labels: {{ merge (include "paddock.labels" . | fromYaml) .Values.prometheusRule.labels | toJson }}
spec: {{- .Files.Get "alerts.yaml" | replace `job=~"paddock.*"` $release | fromYaml | toYaml | nindent 2 }}
{{- end }}
