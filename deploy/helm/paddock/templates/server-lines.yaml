{{- if .Values.replicas }}
{{- /*
The one setting that is outside the pods' revision, so that a resize restarts no member. That is
safe because the membership on a member's disk, on its peers or in the bucket overrides it.
*/}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "paddock.name" . }}-servers
  labels: {{- include "paddock.labels" . | nindent 4 }}
data: {{- include "paddock.serverLines" . | trim | nindent 2 }}
{{- end }}
