{{- if .Values.replicas }}
{{- /*
One job removes members before their pods go, and the other adds them once their pods exist. A rollback runs the
hooks that were stored with its revision, so every revision has them. With nothing to change, they end at once.
*/}}
{{- $name := include "paddock.name" . }}
{{- $isUsed := eq (include "paddock.resize" .) "used" }}
{{- $spares := list }}
{{- range untilStep (add1 .Values.replicas | int) 8 1 }}
  {{- $spares = append $spares (printf "%s-%d.%s" $name . (include "paddock.peerDomain" $)) }}
{{- end }}
{{- /* The names that a certificate for clients may have. */}}
{{- $service := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $servers := list }}
{{- range list (print $service "." .Values.clusterDomain) $service $name (print $name "-1." (include "paddock.peerDomain" .)) }}
  {{- $servers = append $servers (print . ":" (include "paddock.clientPort" $)) }}
{{- end }}
{{- range $job, $when := dict "shrink" "pre" "grow" "post" }}
{{- if or $spares (eq $job "grow") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ $job }}
  labels: {{- include "paddock.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $when }}-rollback{{ if $isUsed }},{{ $when }}-upgrade{{ end }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 290 # Within Helm's patience, so that it never acts after its upgrade has failed.
  template:
    metadata:
      labels: {{ merge (include "paddock.labels" $ | fromYaml) (include "paddock.podLabels" $ | fromJson) | toJson }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "paddock.pod" $ | nindent 6 }}
      restartPolicy: Never
      containers:
        - command:
            - paddock
            - resize
            - --server={{ join "," $servers }}
            {{- if eq $job "shrink" }}
            - --before-stopping={{ join "," $spares }}
            {{- end }}
          {{- include "paddock.container" $ | nindent 10 }}
            {{- include "paddock.peerPassword" $ | nindent 12 }}
          volumeMounts:
            {{- if $.Values.tls.clientSecret }}
            - {name: tls-client, mountPath: /tls/client, readOnly: true}
            {{- end }}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with $.Values.tls.clientSecret }}
        - name: tls-client
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
