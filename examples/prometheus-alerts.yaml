# Alert rules for the metrics of `dsp status --prometheus`. docs/deployment.md explains them.
groups:
  - name: dsp-pipeline
    rules:
      - alert: DspServerDown
        expr: dsp_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The pipeline cannot use {{ $labels.server }}. `dsp check` says why."
      - alert: DspChangeIsLate
        # A large state's own files take minutes, and are rebuilt at most every five.
        expr: dsp_lag_seconds > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A change has waited {{ $value | humanizeDuration }}. `dsp status` says where."
      - alert: DspUnhealthy
        # The two rules above cover the servers and late changes.
        expr: dsp_condition{name!~".*_is_up|changes_are_published"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The condition {{ $labels.name }} does not hold. `dsp status` says why."
      - alert: DspDatabaseGrows
        expr: dsp_database_bytes > 1.25 * (dsp_database_bytes offset 7d) + 1e9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} has grown by over a quarter in a week, to {{ $value | humanize1024 }}B."
      - alert: DspBucketGrows
        expr: dsp_bucket_bytes > 1.25 * (dsp_bucket_bytes offset 7d) + 1e9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The bucket has grown by over a quarter in a week, to {{ $value | humanize1024 }}B."
      - alert: DspRunsFail
        expr: dsp_last_run_failed{pipeline_job=~"migration|reconciliation|downloads"} == 1 and on () dsp_lag_seconds > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The job {{ $labels.pipeline_job }} fails. `dsp status` has its error."
      - alert: DspReconciliationOverdue
        expr: time() - dsp_last_run_timestamp_seconds{pipeline_job="reconciliation"} > 50 * 3600
        labels: {severity: warning}
        annotations:
          summary: "No reconciliation has run for two days."
      - alert: DspMoreRowsSetAside
        expr: dsp_rows_set_aside - dsp_rows_set_aside offset 1d > 100
        labels: {severity: warning}
        annotations:
          summary: "More rows of {{ $labels.table }} are set aside. `dsp rejects` lists them."
      - alert: DspStatusUnknown
        expr: dsp_status_known == 0 or absent(dsp_status_known)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "`dsp status --prometheus` is not being run, or cannot read the targets."
