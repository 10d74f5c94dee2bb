-- Records that Dagster's daemon lives. Parameters: none.
INSERT INTO dsp_pipeline.daemon (seen_at) VALUES (now())
ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at
