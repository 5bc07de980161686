# For `promtool test rules`. Each alert fires for its trouble, and not for what only resembles it.
rule_files: [../../helm/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a restart is quiet, and a lasting outage is not
    interval: 1m
    input_series:
      - {series: 'up{job="driftnest", instance="a"}', values: 1x9 0x2 1x16 0x30}
      - {series: 'driftnest_ready{job="driftnest", instance="a"}', values: 1x9 stale _ _ 0 1x15 stale}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[29m])', eval_time: 29m, exp_samples: []}
      - expr: &firing count by (alertname, instance, topic, partition, reason) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="DriftnestAbsent"}', value: 1}
          - {labels: '{alertname="DriftnestWorkerUnready", instance="a"}', value: 1}

  - name: workers that are down and then gone raise one alert, which names their job
    interval: 1m
    input_series:
      - {series: 'up{job="driftnest", instance="a"}', values: 1x4 0x7 stale}
    promql_expr_test:
      - expr: &absent count by (job) (ALERTS{alertname="DriftnestAbsent", alertstate="firing"})
        eval_time: 11m
        exp_samples: &named [{labels: '{job="driftnest"}', value: 1}]
      - {expr: *absent, eval_time: 14m, exp_samples: *named}

  - name: one worker that never gets ready
    interval: 1m
    input_series:
      - &up {series: 'up{job="driftnest"}', values: 1x400}
      - {series: 'driftnest_ready{job="driftnest", instance="b"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DriftnestWorkerUnready", instance="b"}', value: 1}]

  - name: growing and stalled lag, but not a busy stream or a backfill that is catching up
    interval: 1m
    input_series:
      - *up
      - {series: 'driftnest_lag_records{job="driftnest", topic="growing"}', values: 0+60000x40}
      - {series: 'driftnest_points_total{job="driftnest", topic="growing", status="member"}', values: 0+60000x40}
      - {series: 'driftnest_lag_records{job="driftnest", topic="stalled"}', values: 500x40}
      - {series: 'driftnest_points_total{job="driftnest", topic="stalled", status="member"}', values: 7x40}
      - {series: 'driftnest_lag_records{job="driftnest", topic="busy"}', values: 50000x40}
      - {series: 'driftnest_points_total{job="driftnest", topic="busy", status="member"}', values: 0+6000000x40}
      - {series: 'driftnest_lag_records{job="driftnest", topic="backfill"}', values: 9000000-60000x40}
      - {series: 'driftnest_points_total{job="driftnest", topic="backfill", status="member"}', values: 0+60000x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="DriftnestFallingBehind", topic="growing"}', value: 1}
          - {labels: '{alertname="DriftnestFallingBehind", topic="stalled"}', value: 1}

  - name: a stopped topic, but not an hourly one that misses an hour, or one empty partition
    interval: 1m
    input_series:
      - *up
      - {series: 'driftnest_last_record_age_seconds{job="driftnest", topic="stopped"}', values: 0+60x200}
      - {series: 'driftnest_last_record_age_seconds{job="driftnest", topic="air", partition="0"}', values: 0+60x69 0+60x130}
      - {series: 'driftnest_last_record_age_seconds{job="driftnest", topic="air", partition="1"}', values: 0+60x200}
    alert_rule_test:
      - alertname: DriftnestInputStopped
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: warning, job: driftnest, topic: stopped}
            exp_annotations:
              summary: stopped has had no record for 3h 10m 0s.
              description: Check its producers. Event time stands still too, so no data.gap event will tell of this.

  - name: mostly rejected records, but not a stray one
    interval: 1m
    input_series:
      - *up
      - {series: 'driftnest_dead_letters_total{job="driftnest", topic="broken", reason="bad_time"}', values: 0+5x30}
      - {series: 'driftnest_points_total{job="driftnest", topic="broken", status="member"}', values: 0x30}
      - {series: 'driftnest_dead_letters_total{job="driftnest", topic="hourly", reason="bad_time"}', values: 0x5 1x25}
      - {series: 'driftnest_points_total{job="driftnest", topic="hourly", status="member"}', values: 0x30}
      - {series: 'driftnest_dead_letters_total{job="driftnest", topic="busy", reason="bad_time"}', values: 0+5x30}
      - {series: 'driftnest_points_total{job="driftnest", topic="busy", status="member"}', values: 0+1000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="DriftnestRejectingRecords", topic="broken", reason="bad_time"}', value: 1}]

  - name: commits that keep failing, but not one broker restart
    interval: 1m
    input_series:
      - *up
      - {series: 'driftnest_commit_failures_total{job="driftnest", partition="0"}', values: 0+1x30}
      - {series: 'driftnest_commit_failures_total{job="driftnest", partition="1"}', values: 0x9 2x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="DriftnestCommitsFailing", partition="0"}', value: 1}]
