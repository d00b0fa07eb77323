{{/* What a member's pod shares with that of the job, so that both reach the bucket alike. */}}
{{- define "paddock.pod" -}}
serviceAccountName: {{ .account | default (include "paddock.name" .) }}
automountServiceAccountToken: false
enableServiceLinks: false
{{- $context := dict "runAsNonRoot" true "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- /* OpenShift assigns the ids, and refuses a pod that asks for others. */}}
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  {{- $context = merge $context (dict "runAsUser" 1000 "runAsGroup" 1000 "fsGroup" 1000) }}
{{- end }}
{{- range $key, $value := .Values.podSecurityContext }}{{ $_ := set $context $key $value }}{{ end }}
securityContext: {{ toJson $context }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
priorityClassName: {{ toJson .Values.priorityClassName }}
{{- end }}

{{/* The labels of any pod, besides those that select it. */}}
{{- define "paddock.podLabels" -}}
{{- $labels := deepCopy (.Values.podLabels | default dict) -}}
{{- if dig "azure" "clientId" "" (.Values.identity | default dict) }}{{ $_ := set $labels "azure.workload.identity/use" "true" }}{{ end -}}
{{ toJson $labels }}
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
envFrom:
  {{- if .isMember }}
  - configMapRef: {name: {{ include "paddock.name" . }}-servers}
  {{- end }}
  {{- with .Values.bucket.credentialsSecret }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
env:
  {{- include "paddock.settings" . | trim | nindent 2 }}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "paddock.peerPassword" -}}
- name: PADDOCK_QUORUM_AUTH_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ include "paddock.peerSecret" . | quote }}, key: password}
{{- end }}

{{- define "paddock.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .account | default (include "paddock.name" .) }}
  labels: {{- include "paddock.labels" . | nindent 4 }}
  annotations:
    {{- $identity := .Values.identity | default dict }}
    {{- $annotations := deepCopy (.Values.serviceAccount.annotations | default dict) }}
    {{- with dig "google" "serviceAccount" "" $identity }}{{ $_ := set $annotations "iam.gke.io/gcp-service-account" . }}{{ end }}
    {{- with dig "azure" "clientId" "" $identity }}{{ $_ := set $annotations "azure.workload.identity/client-id" . }}{{ end }}
    {{- with dig "azure" "tenantId" "" $identity }}{{ $_ := set $annotations "azure.workload.identity/tenant-id" . }}{{ end }}
    {{- range $key, $value := $annotations }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
{{- end }}
