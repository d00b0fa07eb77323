{{/*
The settings, as PADDOCK_* variables, except a member's server lines. Unlike a ConfigMap they belong to a
pod's revision, so a member keeps its own until the rollout reaches it, and a refused upgrade changes none.
*/}}
{{- define "paddock.settings" -}}
{{- $isDiskless := and (eq (int .Values.replicas) 1) (eq .Values.storage.type "emptyDir") -}}
{{- $defaults := dict
  "tickTime" 2000 "initLimit" 10 "syncLimit" 5
  "4lw.commands.whitelist" "ruok, srvr, mntr, conf, isro"
  "bucket.durability" (.Values.bucket.durability | default (ternary "sync" "" $isDiskless))
  "bucket.maxBacklog" (include "paddock.halfOf" .Values.storage.size) -}}
{{- $fixed := dict
  "dataDir" "/data" "dataLogDir" "/data" "db.autocreate" false
  "standaloneEnabled" false "reconfigEnabled" true "quorumListenOnAllIPs" true
  "admin.enableServer" true "admin.serverAddress" "0.0.0.0" "admin.serverPort" 8080 "admin.forceHttps" false
  "clientPort" "" "secureClientPort" "" "bucket.follow" (ternary "true" "" (hasKey . "isReplica"))
  "bucket.url" (required "bucket.url is required, such as s3://my-bucket/zookeeper/production" .Values.bucket.url) -}}
{{- with .Values.bucket.region }}{{ $_ := set $fixed "bucket.region" . }}{{ end -}}
{{- with .Values.bucket.endpoint }}{{ $_ := set $fixed "bucket.endpoint" . }}{{ end -}}
{{- if .Values.tls.clientSecret -}}
  {{- $_ := set $fixed "secureClientPort" 2281 -}}
  {{- $defaults = merge $defaults (dict "ssl.keyStore.location" "/tls/client" "ssl.trustStore.location" "/tls/client/ca.crt") -}}
{{- else -}}
  {{- $_ := set $fixed "clientPort" 2181 -}}
{{- end -}}
{{- if and .Values.tls.peerSecret (not .isReplica) -}}
  {{- /* A new member is on no server line yet, so only its reverse name can match a wildcard. */ -}}
  {{- $defaults = merge $defaults (dict "sslQuorum" true "ssl.quorum.allowReverseDnsLookup" true
    "ssl.quorum.keyStore.location" "/tls/peer" "ssl.quorum.trustStore.location" "/tls/peer/ca.crt") -}}
{{- end -}}
{{- if .isReplica -}}
  {{- $defaults = omit $defaults "bucket.durability" "bucket.maxBacklog" -}}
  {{- /* Without server lines or a zoo.cfg, a server listens only on loopback. */ -}}
  {{- $_ := set $defaults (ternary "clientPortAddress" "secureClientPortAddress" (empty .Values.tls.clientSecret)) "0.0.0.0" -}}
  {{- range list "dataDir" "dataLogDir" "db.autocreate" "standaloneEnabled" "reconfigEnabled" "quorumListenOnAllIPs" }}{{ $_ := set $fixed . "" }}{{ end -}}
{{- else if .isMember -}}
  {{- $priorities := list -}}
  {{- range $id, $priority := .Values.leaderPriority }}{{ $priorities = append $priorities (printf "%v:%d" $id (int $priority)) }}{{ end -}}
  {{- $_ := set $defaults "leaderPriority" (join "," $priorities) -}}
  {{- $stage := include "paddock.peerAuth" . -}}
  {{- $defaults = merge $defaults (dict "quorum.auth.enableSasl" (ne $stage "none")
    "quorum.auth.learnerRequireSasl" (has $stage (list "send" "require")) "quorum.auth.serverRequireSasl" (eq $stage "require")) -}}
{{- end -}}

{{- /* By their letters and digits, which is how Paddock tells keys apart in a variable. */ -}}
{{- $settings := dict -}}
{{- $reserved := dict "MYID" true "DYNAMICCONFIGFILE" true "QUORUMAUTHPASSWORD" true -}}
{{- range $key, $_ := $fixed }}{{ $_ := set $reserved (include "paddock.letters" $key) true }}{{ end -}}
{{- range $key, $_ := .Values.config -}}
  {{- $letters := include "paddock.letters" $key -}}
  {{- if or (hasKey $reserved $letters) (regexMatch "^SERVER[0-9]" $letters) -}}
    {{- fail (printf "config sets %s, which the chart sets itself; remove it" $key) -}}
  {{- end -}}
{{- end -}}
{{- range $source := list $defaults .Values.config $fixed -}}
  {{- range $key, $value := $source -}}
    {{- /* Helm reads a number as a float, and would print a large one with an exponent. */ -}}
    {{- $text := ternary (toJson $value) (toString $value) (kindIs "float64" $value) -}}
    {{- $variable := regexReplaceAll "[^A-Z0-9]" (trimPrefix "zookeeper." $key | upper) "_" -}}
    {{- /* Kubernetes would expand $(NAME), and reads $$ as one dollar. */ -}}
    {{- $_ := set $settings (include "paddock.letters" $key) (dict "name" (print "PADDOCK_" $variable) "value" (replace "$" "$$" $text)) -}}
  {{- end -}}
{{- end -}}
- {name: ZOO_CONF_DIR, value: ""} # Turns off the image's defaults, among them a plain client port.
{{- range $settings }}{{ if .value }}
- {name: {{ .name }}, value: {{ toJson .value }}}
{{- end }}{{ end }}
{{- if not (or .isMember .isReplica) }}{{ range $variable, $line := include "paddock.serverLines" . | fromYaml }}
- {name: {{ $variable }}, value: {{ quote $line }}}
{{- end }}{{ end }}
{{- end }}

{{- define "paddock.serverLines" -}}
{{- range $id := untilStep 1 (add1 .Values.replicas | int) 1 }}
PADDOCK_SERVER_{{ $id }}: {{ include "paddock.name" $ }}-{{ $id }}.{{ include "paddock.peerDomain" $ }}:2888:3888
{{- end }}
{{- end }}

{{- define "paddock.letters" -}}
{{ regexReplaceAll "[^A-Z0-9]" (trimPrefix "zookeeper." . | upper) "" }}
{{- end }}

{{/* The other half of a disk is for snapshots, and the logs that go with them. */}}
{{- define "paddock.halfOf" -}}
{{- $kib := get (dict "Mi" 1024 "Gi" 1048576 "Ti" 1073741824) (trunc -2 .) -}}
{{ div (mul (regexFind "^[0-9]+" . | atoi) $kib) 2 }}KiB
{{- end }}
