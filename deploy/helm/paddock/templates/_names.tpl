{{/* Short enough for the label in which Kubernetes adds a revision to it. */}}
{{- define "paddock.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-paddock") (contains "paddock" .Release.Name) -}}
{{- if gt (len $name) 52 }}{{ fail (printf "%s is longer than 52 characters; give the release a shorter name" $name) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "paddock.labels" -}}
app.kubernetes.io/name: paddock
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "paddock.memberLabels" -}}
{{ include "paddock.labels" . }}
app.kubernetes.io/component: member
{{- end }}

{{- define "paddock.replicaLabels" -}}
{{ include "paddock.labels" . }}
app.kubernetes.io/component: replica
{{- end }}

{{- define "paddock.replicaCount" -}}
{{ dig "count" 0 (.Values.readReplicas | default dict) | int | default "" }}
{{- end }}

{{- define "paddock.peerDomain" -}}
{{ include "paddock.name" . }}-peers.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "paddock.peerSecret" -}}
{{ dig "secret" "" (.Values.peerAuth | default dict) | default (print (include "paddock.name" .) "-peer-password") }}
{{- end }}

{{- define "paddock.clientPort" -}}
{{ if .Values.tls.clientSecret }}2281{{ else }}2181{{ end }}
{{- end }}
