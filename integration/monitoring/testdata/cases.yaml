# For "promtool test rules". Each case lists every alert that fires, so all the others must be quiet.
rule_files: [../../../deploy/monitoring/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a server that is down for long, but not one that restarts, nor another program's
    interval: 1m
    input_series:
      - {series: 'up{job="paddock", instance="dead"}', values: 0+0x5}
      - {series: 'up{job="paddock", instance="restarts"}', values: 1 1 1 1 0 0}
      - {series: 'up{job="kafka", instance="dead"}', values: 0+0x5}
      - {series: 'serving{job="paddock", instance="good"}', values: 1+0x5}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PaddockServerDown", job="paddock", instance="dead"}', value: 1}

  - name: a server that waits, but not one that elects
    interval: 1m
    input_series:
      - {series: 'serving{job="paddock", instance="waits"}', values: 0+0x5}
      - {series: 'serving{job="paddock", instance="elects"}', values: 1 1 1 1 1 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PaddockServerNotServing", job="paddock", instance="waits"}', value: 1}

  - name: an ensemble whose servers all wait or are all gone, but not its neighbour
    interval: 1m
    input_series:
      - {series: 'up{job="paddock", namespace="waits"}', values: 1+0x5}
      - {series: 'serving{job="paddock", namespace="waits"}', values: 0+0x5}
      - {series: 'up{job="paddock", namespace="gone"}', values: 0+0x5}
      - {series: 'up{job="paddock", namespace="good"}', values: 1+0x5}
      - {series: 'serving{job="paddock", namespace="good"}', values: 1+0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PaddockEnsembleDown", job="paddock", namespace="waits"}', value: 1}
          - {labels: '{alertname="PaddockServerNotServing", job="paddock", namespace="waits"}', value: 1}
          - {labels: '{alertname="PaddockEnsembleDown", job="paddock", namespace="gone"}', value: 1}
          - {labels: '{alertname="PaddockServerDown", job="paddock", namespace="gone"}', value: 1}

  - name: counters that have just risen, but not those that rose long ago or were reset
    interval: 1m
    input_series:
      - {series: 'digest_mismatches_count{job="paddock", instance="now"}', values: 0+0x69 1}
      - {series: 'digest_mismatches_count{job="paddock", instance="long-ago"}', values: 0 1+0x69}
      - {series: 'digest_mismatches_count{job="paddock", instance="restarted"}', values: 1+0x69 0}
      - {series: 'fsync_threshold_exceed_count{job="paddock", instance="now"}', values: 0+0x69 1}
      - {series: 'fsync_threshold_exceed_count{job="paddock", instance="long-ago"}', values: 0+0x49 1+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="PaddockTreesDiffer", job="paddock", instance="now"}', value: 1}
          - {labels: '{alertname="PaddockDiskStalls", job="paddock", instance="now"}', value: 1}

  - name: a bucket that lags, but not a standby that has lost sight of it
    interval: 1m
    input_series:
      - {series: 'bucket_lag_ms{job="paddock-outage", instance="shipper"}', values: 0+60000x5}
      - {series: 'bucket_lag_ms{job="paddock-outage", instance="standby"}', values: 5000+60000x5}
      - {series: 'bucket_lag_ms{job="paddock-good", instance="shipper"}', values: 900+0x5}
      - {series: 'bucket_lag_ms{job="paddock-good", instance="standby"}', values: 5000+60000x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PaddockBucketLags", job="paddock-outage"}', value: 1}
    alert_rule_test:
      - alertname: PaddockBucketLags
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: paddock-outage, severity: critical}
            exp_annotations:
              summary: The bucket of paddock-outage is 5m 0s behind.
              description: Under async, losing every disk now would lose that much; under sync, writes wait. The log of the server that ships has the cause.

  - name: a gap that was just bridged, but not an old one, nor a shipper that stands down
    interval: 1m
    input_series:
      - {series: 'bucket_gaps{job="paddock-now", instance="a"}', values: 0+0x69 1}
      - {series: 'bucket_gaps{job="paddock-long-ago", instance="a"}', values: 0 1+0x69}
      - {series: 'bucket_gaps{job="paddock-standby", instance="a"}', values: 1+0x69 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="PaddockBucketLostHistory", job="paddock-now"}', value: 1}

  - name: an alarm and damage, but not a shipper that retries
    interval: 1m
    input_series:
      - {series: 'bucket_state{job="paddock", instance="bad", value="alarm"}', values: "1"}
      - {series: 'bucket_verify_problems{job="paddock", instance="bad"}', values: "2"}
      - {series: 'bucket_state{job="paddock", instance="retries", value="failing"}', values: "1"}
      - {series: 'bucket_verify_problems{job="paddock", instance="retries"}', values: "0"}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="PaddockBucketAlarm", job="paddock", instance="bad", value="alarm"}', value: 1}
          - {labels: '{alertname="PaddockBucketDamaged", job="paddock", instance="bad"}', value: 1}

  - name: access that fails for long, whatever the cause, but not for a moment
    interval: 1m
    input_series:
      - {series: 'bucket_access{job="paddock", instance="bad", value="failing"}', values: 1 1 1 stale}
      - {series: 'bucket_access{job="paddock", instance="bad", value="denied"}', values: _ _ _ 1 1 1 1}
      - {series: 'bucket_access{job="paddock", instance="blip", value="failing"}', values: _ _ _ _ _ 1 1}
      - {series: 'bucket_access{job="paddock", instance="good", value="ok"}', values: 1+0x6}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PaddockBucketUnreachable", job="paddock", instance="bad"}', value: 1}

  - name: a sequence counter that runs out, once for all members
    interval: 1m
    input_series:
      - {series: 'high_sequence_counter{job="paddock", instance="a", key="/queue"}', values: 1100000000+0x5}
      - {series: 'high_sequence_counter{job="paddock", instance="b", key="/queue"}', values: 1100000000+0x5}
      - {series: 'high_sequence_counters{job="paddock-other", instance="good"}', values: 0+0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PaddockSequenceRunsOut", job="paddock", key="/queue"}', value: 1}

  - name: a replica that is stale or never loads, but not one that is idle, reloads or is frozen
    interval: 1m
    input_series:
      - {series: 'replica_state{job="paddock", instance="stale", value="failing"}', values: 1 1 1 1 stale}
      - {series: 'replica_state{job="paddock", instance="stale", value="incomplete"}', values: _ _ _ _ 1 1}
      - {series: 'replica_staleness_ms{job="paddock", instance="stale"}', values: 31000+60000x5}
      - {series: 'serving{job="paddock", instance="stale"}', values: 1+0x5}
      - {series: 'replica_state{job="paddock", instance="empty", value="incomplete"}', values: 1+0x5}
      - {series: 'serving{job="paddock", instance="empty"}', values: 0+0x5}
      - {series: 'replica_state{job="paddock", instance="idle", value="following"}', values: 1+0x5}
      - {series: 'replica_staleness_ms{job="paddock", instance="idle"}', values: 11400+0x5}
      - {series: 'serving{job="paddock", instance="idle"}', values: 1+0x5}
      - {series: 'replica_state{job="paddock", instance="reloads", value="following"}', values: 1+0x5}
      - {series: 'replica_staleness_ms{job="paddock", instance="reloads"}', values: 1000+0x5}
      - {series: 'serving{job="paddock", instance="reloads"}', values: 1 1 1 1 0 0}
      - {series: 'replica_state{job="paddock", instance="past", value="frozen"}', values: 1+0x5}
      - {series: 'replica_staleness_ms{job="paddock", instance="past"}', values: 3600000+0x5}
      - {series: 'serving{job="paddock", instance="past"}', values: 1+0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PaddockReplicaStale", job="paddock", instance="stale"}', value: 1}
          - {labels: '{alertname="PaddockReplicaStale", job="paddock", instance="empty"}', value: 1}

  - name: an ensemble that is down, although a replica in its job serves, but not a job of replicas that lacks one
    interval: 1m
    input_series:
      - {series: 'up{job="paddock", instance="member"}', values: 1+0x5}
      - {series: 'serving{job="paddock", instance="member"}', values: 0+0x5}
      - {series: 'up{job="paddock", instance="replica"}', values: 1+0x5}
      - {series: 'up{job="paddock-replicas", instance="replica"}', values: 1+0x5}
      - {series: 'up{job="paddock-replicas", instance="restarts"}', values: 1 1 1 1 0 0}
      - {series: 'serving{job="paddock", instance="replica"}', values: 1+0x5}
      - {series: 'serving{job="paddock-replicas", instance="replica"}', values: 1+0x5}
      - {series: 'replica_state{job="paddock", instance="replica", value="frozen"}', values: 1+0x5}
      - {series: 'replica_state{job="paddock-replicas", instance="replica", value="frozen"}', values: 1+0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PaddockEnsembleDown", job="paddock"}', value: 1}
          - {labels: '{alertname="PaddockServerNotServing", job="paddock", instance="member"}', value: 1}
