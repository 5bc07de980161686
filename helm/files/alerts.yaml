# Prometheus loads this file as it is. The chart narrows each job="driftnest" to its own release.
groups:
  - name: driftnest
    rules:
      - alert: DriftnestAbsent
        # absent() keeps the labels of a plain selector only, and routes need them.
        expr: absent(up{job="driftnest"}) or max by (namespace, job) (up{job="driftnest"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No driftnest worker is up, so no drift can be noticed.
          description: A worker that exits gives the cause in the last line of its log.

      - alert: DriftnestWorkerUnready
        expr: up{job="driftnest"} == 0 or driftnest_ready{job="driftnest"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.instance }} is down or not ready.
          description: Its /readyz says what it is waiting for, and its log says why it stopped.

      # Lag counts in minutes of work, as a busy stream always has many records in flight.
      - alert: DriftnestFallingBehind
        expr: |
          driftnest_lag_records{job="driftnest"} > 100
          and driftnest_lag_records{job="driftnest"}
            > 300 * sum without (status) (rate(driftnest_points_total{job="driftnest"}[10m]))
          and deriv(driftnest_lag_records{job="driftnest"}[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }}[{{ $labels.partition }}] is over five minutes behind, and not catching up.'
          description: Give the worker more CPU, or add workers, up to one for each partition.

      - alert: DriftnestInputStopped
        expr: min by (namespace, job, topic) (driftnest_last_record_age_seconds{job="driftnest"}) > 3600
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }} has had no record for {{ $value | humanizeDuration }}.'
          description: Check its producers. Event time stands still too, so no data.gap event will tell of this.

      - alert: DriftnestRejectingRecords
        expr: |
          sum by (namespace, job, topic, reason) (increase(driftnest_dead_letters_total{job="driftnest"}[3h]))
          > on (namespace, job, topic) group_left ()
          2 + 0.05 * sum by (namespace, job, topic) (increase(driftnest_points_total{job="driftnest"}[3h]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Many records of {{ $labels.topic }} are rejected as {{ $labels.reason }}.
          description: The headers of each record in the app's dead-letters topic say what to change.

      - alert: DriftnestCommitsFailing
        expr: increase(driftnest_commit_failures_total{job="driftnest"}[15m]) > 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Transactions for {{ $labels.topic }}[{{ $labels.partition }}] keep failing.
          description: Nothing is lost, but output is delayed. Check the brokers, and the worker's log.
