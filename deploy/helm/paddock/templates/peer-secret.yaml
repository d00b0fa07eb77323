{{- if and .Values.replicas (not (dig "secret" "" (.Values.peerAuth | default dict))) }}
{{- $name := include "paddock.peerSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "paddock.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # So that every revision of the release has one password.
# A tool that renders without the cluster would change it at each sync, and lock restarted members out.
immutable: true
data:
  password: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" (randAlphaNum 40 | b64enc) }}
{{- end }}
