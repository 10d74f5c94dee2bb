# Appended to dagster.yaml: Dagster's own history in PostgreSQL, so that hosts can share it.
storage:
  postgres:
    postgres_db:
      # Dagster's storage does not work with psycopg 3, which SQLAlchemy would choose.
      scheme: postgresql+psycopg2
      hostname: {env: DAGSTER_DB_HOST}
      port: {env: DAGSTER_DB_PORT}
      db_name: {env: DAGSTER_DB_NAME}
      username: {env: DAGSTER_DB_USER}
      password: {env: DAGSTER_DB_PASSWORD}

compute_logs:
  module: dagster.core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: {env: DAGSTER_FILES}
