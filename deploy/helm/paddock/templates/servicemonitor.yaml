{{- if and .Values.serviceMonitor.enabled .Values.replicas }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "paddock.name" . }}
  labels: {{ merge (include "paddock.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "paddock.memberLabels" . | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics}
{{- end }}
