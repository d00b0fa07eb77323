{{- $count := include "paddock.replicaCount" . }}
{{- if not .Values.replicas }}
  {{- if not $count }}{{ fail "replicas=0 leaves the release without a server; set readReplicas.count" }}{{ end }}
  {{- if .Values.newCluster }}{{ fail "replicas=0 leaves no member to begin a history; remove newCluster" }}{{ end }}
  {{- if include "paddock.installed" . | fromJson }}
    {{- fail "replicas=0 would delete the installed members; install the read replicas as a release of their own" }}
  {{- end }}
{{- end }}
{{- if $count }}
{{- $name := print (include "paddock.name" .) "-replicas" }}

{{- /* The templates that members use get the release's values, with the replicas' own in their place. */}}
{{- $own := .Values.readReplicas }}
{{- $values := deepCopy .Values }}
{{- $context := merge (dict "isReplica" true) (pick . "Release" "Capabilities") }}
{{- $_ := set $context "Values" $values }}
{{- if or (dig "serviceAccount" "annotations" dict $own) $own.identity }}
  {{- $_ := set $context "account" $name }}
  {{- $_ := set $values "serviceAccount" ($own.serviceAccount | default dict) }}
  {{- $_ := set $values "identity" $own.identity }}
  {{- $_ := unset $values.bucket "credentialsSecret" }}{{/* Its keys would win over their identity. */}}
{{- end }}
{{- $bucket := $own.bucket | default dict }}
{{- $_ := set $values "bucket" (merge (deepCopy $bucket) (ternary dict $values.bucket (not (empty $bucket.url)))) }}
{{- $_ := set $values "resources" ($own.resources | default $values.resources) }}
{{- range $key, $value := $own.config }}{{ $_ := set $values.config $key $value }}{{ end }}
{{- if $context.account }}
{{ include "paddock.serviceAccount" $context }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "paddock.labels" . | nindent 4 }}
spec:
  selector: {{- include "paddock.replicaLabels" . | nindent 4 }}
  ports:
    - {name: client, port: {{ include "paddock.clientPort" . }}, targetPort: client}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "paddock.replicaLabels" . | nindent 4 }}
spec:
  replicas: {{ $count }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "paddock.replicaLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "paddock.replicaLabels" . | fromYaml) (include "paddock.podLabels" $context | fromJson) | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "paddock.pod" $context | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          whenUnsatisfiable: ScheduleAnyway
          maxSkew: 1
          labelSelector:
            matchLabels: {{- include "paddock.replicaLabels" $ | nindent 14 }}
        {{- end }}
      containers:
        - command: [paddock, serve]
          {{- include "paddock.container" $context | nindent 10 }}
          ports:
            - {name: client, containerPort: {{ include "paddock.clientPort" . }}}
            - {name: admin, containerPort: 8080}
          readinessProbe: # It fails while a replica loads, or is too stale.
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            {{- if .Values.tls.clientSecret }}
            - {name: tls-client, mountPath: /tls/client, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with .Values.tls.clientSecret }}
        - name: tls-client
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels: {{ merge (include "paddock.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "paddock.replicaLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      path: /metrics
      relabelings: [{targetLabel: job, replacement: {{ $name }}}]
{{- end }}
{{- end }}
