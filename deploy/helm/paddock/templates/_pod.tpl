{{/* What a member's pod shares with that of the job, so that both reach the bucket alike. */}}
{{- define "paddock.pod" -}}
serviceAccountName: {{ include "paddock.name" . }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
priorityClassName: {{ toJson .Values.priorityClassName }}
{{- end }}

{{- define "paddock.container" -}}
name: paddock
image: {{ required "image is required; build one with 'make image IMAGE=...', and push it" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{ toJson .Values.resources }}
{{- with .Values.bucket.credentialsSecret }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
env:
  {{- include "paddock.settings" . | trim | nindent 2 }}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "paddock.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "paddock.name" . }}
  labels: {{- include "paddock.labels" . | nindent 4 }}
  annotations:
    {{- range $key, $value := .Values.serviceAccount.annotations }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
{{- end }}
