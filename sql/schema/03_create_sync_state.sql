-- The Java jobs' watermarks, on dsp-db.
CREATE TABLE data_migration.batch_job_execution_sync_state (
    sync_key varchar(200) PRIMARY KEY,
    source_table varchar(300) NOT NULL,
    watermark_last_event_at timestamptz,
    last_success_at timestamptz,
    last_job_execution_id bigint,
    last_orphan_check_at timestamptz,
    updated_at timestamptz NOT NULL DEFAULT now()
)
