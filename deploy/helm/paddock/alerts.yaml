# Prometheus alert rules for Paddock. docs/monitoring.md says what to do about each.
#
# They watch every job whose name starts with "paddock". Give each ensemble a job, or a
# namespace, of its own, and its replicas a job whose name ends with "-replicas".
# The Helm chart narrows the rules to its release.
groups:
  - name: paddock
    rules:
      - alert: PaddockEnsembleDown
        expr: >-
          count by (job, namespace) (up{job=~"paddock.*", job!~".*-replicas"} unless on (job, namespace, instance) replica_state{job=~"paddock.*"})
          unless count by (job, namespace) (serving{job=~"paddock.*"} == 1 unless on (job, namespace, instance) replica_state{job=~"paddock.*"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No server of {{ $labels.job }} takes writes."
          description: "Run 'paddock status'. A server that waits gives the reason, and the command that goes on."

      - alert: PaddockServerDown
        expr: up{job=~"paddock.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: "If it has exited, the last line of its log has the cause."

      - alert: PaddockServerNotServing
        expr: serving{job=~"paddock.*"} == 0 unless on (job, namespace, instance) replica_state{job=~"paddock.*"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, but takes no writes."
          description: "It has no leader, waits for its bucket, or has been drained. 'paddock health' says which."

      - alert: PaddockTreesDiffer
        expr: increase(digest_mismatches_count{job=~"paddock.*"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The tree of {{ $labels.instance }} differs from its leader's."
          description: "If the other members agree with each other, keep a copy of this one's disk and start it on an empty one."

      - alert: PaddockDiskStalls
        expr: increase(fsync_threshold_exceed_count{job=~"paddock.*"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The log's disk stalls on {{ $labels.instance }}."
          description: "A sync took longer than fsync.warningthresholdms. Give dataLogDir a disk of its own."

      # The metric exists only for a counter that has used half of its range.
      - alert: PaddockSequenceRunsOut
        expr: max by (job, namespace, key) (high_sequence_counter{job=~"paddock.*"}) / 2147483647
        labels: {severity: warning}
        annotations:
          summary: "The sequence counter of {{ $labels.key }} has used {{ $value | humanizePercentage }} of its range."
          description: "At the limit, sequential creates there fail or repeat a name. Move the application to a new parent. The leader's log has the whole path."

      # A standby knows only the last heartbeat that it could read, so the least lag is the bucket's.
      - alert: PaddockBucketLags
        expr: min by (job, namespace) (bucket_lag_ms{job=~"paddock.*"}) / 1000 > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The bucket of {{ $labels.job }} is {{ $value | humanizeDuration }} behind."
          description: "Under async, losing every disk now would lose that much; under sync, writes wait. The log of the server that ships has the cause."

      - alert: PaddockBucketAlarm
        expr: bucket_state{job=~"paddock.*", value="alarm"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped shipping, as it would mix two histories in its bucket."
          description: "It will not go on by itself. The line ALARM in its log names the remedy."

      - alert: PaddockBucketUnreachable
        expr: count without (value) (bucket_access{job=~"paddock.*", value!="ok"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its bucket."
          description: "It could neither ship nor restore. Its log says whether it lacks a permission, a key or a route."

      # Verification cannot tell a bucket that was emptied from one whose history has expired.
      - alert: PaddockBucketLostHistory
        expr: sum by (job, namespace) (increase(bucket_gaps{job=~"paddock.*"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The bucket of {{ $labels.job }} needed a snapshot in place of missing history."
          description: "Objects have vanished, or logs were gone before they were shipped. The log of the server that ships says which."

      - alert: PaddockBucketDamaged
        expr: bucket_verify_problems{job=~"paddock.*"} > 0
        labels: {severity: warning}
        annotations:
          summary: "The bucket of {{ $labels.job }} has a gap or a damaged object."
          description: "'paddock bucket verify' lists them, and says whether the tip can be restored."

      # A replica that has never loaded has no staleness. One that shows a past point is stale on purpose.
      - alert: PaddockReplicaStale
        expr: >-
          count without (value) (replica_state{job=~"paddock.*", value!="frozen"})
          unless (replica_staleness_ms{job=~"paddock.*"} <= 30000 and serving{job=~"paddock.*"} == 1)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The replica {{ $labels.instance }} does not serve, or is more than 30 seconds behind."
          description: "Past bucket.maxStaleness it turns its clients away. 'paddock health' and its log say what it lacks."
