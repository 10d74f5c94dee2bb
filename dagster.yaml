# Dagster instance settings. Copy this file into $DAGSTER_HOME.
telemetry:
  enabled: false
nux:
  enabled: false

# Dagster's own steps and events would otherwise fill the terminal, at level DEBUG.
python_logs:
  python_log_level: INFO

concurrency:
  runs:
    max_concurrent_runs: 3
    # One run always stays free for migrations and for the files of edited municipalities.
    tag_concurrency_limits:
      - key: dsp/long
        limit: 2
  pools:
    # One migration or reconciliation at a time. Others wait in the queue, not in a process.
    granularity: run
    default_limit: 1

run_monitoring:
  enabled: true
  # Runs started from the asset page carry no job tags, so the limit is set here.
  max_runtime_seconds: 43200
  free_slots_after_run_end_seconds: 60

# The job purge_history deletes old runs; this does the same for ticks.
retention:
  schedule:
    purge_after_days: 90
  sensor:
    purge_after_days:
      skipped: 2
      failure: 30
      success: 90
