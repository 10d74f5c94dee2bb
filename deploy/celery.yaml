# Appended to dagster.yaml: each run goes whole to a Celery worker.
run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker: {env: CELERY_BROKER_URL}
    backend: {env: CELERY_RESULT_BACKEND}
    default_queue: dagster
