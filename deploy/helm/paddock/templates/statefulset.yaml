{{- if .Values.replicas }}
{{- $name := include "paddock.name" . }}
{{- $leaveSeconds := 2 }}
{{- $tls := dict "client" .Values.tls.clientSecret "peer" .Values.tls.peerSecret }}

{{- /*
The selector holds the size at the install, and can never change. So the API server refuses a new size from a
tool that renders without the cluster, until firstReplicas asks for the hooks that make it safe.
*/}}
{{- $installed := include "paddock.installed" . | fromJson }}
{{- $size := $installed.firstSize | default .Values.firstReplicas | default .Values.replicas | toString }}
{{- $was := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (print "data-" $name "-1") | dig "metadata" "labels" "paddock/size" $size }}
{{- if and (not $installed) (ne $was $size) }}
  {{- fail (printf "PersistentVolumeClaim data-%s-1 belongs to an ensemble of %s, and volumes of two sizes could form two quorums; install with replicas=%s or, if it had been resized, with its last size and firstReplicas=%s" $name $was $was $was) }}
{{- end }}
{{- $selector := set (include "paddock.memberLabels" . | fromYaml) "paddock/size" $size }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{ toJson $selector }}
  annotations:
    paddock/resize: {{ include "paddock.resize" . }}
    paddock/peer-auth: {{ include "paddock.peerAuth" . }}
spec:
  replicas: {{ .Values.replicas }}
  ordinals: {start: 1} # A pod's ordinal is its id.
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel # No member is ready before a quorum runs.
  minReadySeconds: {{ int .Values.minReadySeconds }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (dict) $selector (include "paddock.podLabels" . | fromJson) | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "paddock.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.terminationGracePeriodSeconds $leaveSeconds }}
      {{- if eq .Values.spread.nodes "DoNotSchedule" }}
      affinity: # An even spread alone would put two of three members on one of two nodes.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{ toJson $selector }}
      {{- end }}
      topologySpreadConstraints:
        {{- range $key, $policy := dict "topology.kubernetes.io/zone" .Values.spread.zones "kubernetes.io/hostname" .Values.spread.nodes }}
        - topologyKey: {{ $key }}
          whenUnsatisfiable: {{ $policy }}
          maxSkew: 1
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {{ toJson $selector }}
        {{- end }}
      containers:
        - command: [paddock, serve]
          {{- include "paddock.container" (set (omit .) "isMember" true) | nindent 10 }}
            {{- include "paddock.peerPassword" . | nindent 12 }}
            - name: PADDOCK_MYID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          ports:
            - {name: client, containerPort: {{ include "paddock.clientPort" . }}}
            - {name: quorum, containerPort: 2888}
            - {name: election, containerPort: 3888}
            - {name: admin, containerPort: 8080}
          lifecycle: # SIGTERM begins the drain. The Service must first stop sending those clients back here.
            preStop:
              sleep: {seconds: {{ $leaveSeconds }}}
          readinessProbe:
            httpGet: {path: "/readyz?peers", port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1
          livenessProbe: # It holds while a member restores or waits, which a restart would not help.
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp} # For "paddock restore".
            {{- range $kind, $secret := $tls }}{{ if $secret }}
            - {name: tls-{{ $kind }}, mountPath: /tls/{{ $kind }}, readOnly: true}
            {{- end }}{{ end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if eq .Values.storage.type "emptyDir" }}
        - name: data
          emptyDir: {sizeLimit: {{ .Values.storage.size }}}
        {{- end }}
        {{- range $kind, $secret := $tls }}{{ if $secret }}
        - name: tls-{{ $kind }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}{{ end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if eq .Values.storage.type "volume" }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
  {{- end }}
{{- end }}
