-- Version 3 of the pipeline's state: columns.

-- The withdrawn properties whose new ids the source did not tell when the key changed.
CREATE TABLE dsp_pipeline.unfollowed_withdrawal (
    id text PRIMARY KEY,
    -- That of the withdrawal, when the key changed.
    decided_at timestamptz NOT NULL,
    -- The source's column that was the key until then.
    former_key text NOT NULL
);
