-- Version 3 of the pipeline's state on geo-target. A released version is never edited.

-- Rows that have moved clear, halved, doubled or lost a value, and that nobody has confirmed.
ALTER TABLE dsp_pipeline.ruined_row RENAME TO drastic_change;
ALTER INDEX dsp_pipeline.ruined_row_pkey RENAME TO drastic_change_pkey;
ALTER TABLE dsp_pipeline.drastic_change ADD changed_at timestamptz NOT NULL DEFAULT now();

-- When a reject passed the guard: NULL until it has, and the epoch if it no longer counts.
ALTER TABLE dsp_pipeline.finding ADD accepted_at timestamptz DEFAULT 'epoch';
ALTER TABLE dsp_pipeline.finding ALTER accepted_at DROP DEFAULT;
UPDATE dsp_pipeline.finding AS f SET accepted_at = NULL
FROM dsp_pipeline.load AS l
WHERE l.table_name = f.table_name AND f.rejected AND f.first_seen_at >= l.started_at;
CREATE INDEX finding_accepted ON dsp_pipeline.finding (table_name, accepted_at) WHERE rejected;

-- The withdrawn properties whose new ids the source did not tell when the key changed.
CREATE TABLE dsp_pipeline.unfollowed_withdrawal (
    id text PRIMARY KEY,
    -- That of the withdrawal, when the key changed.
    decided_at timestamptz NOT NULL,
    -- The source's column that was the key until then.
    former_key text NOT NULL
);

-- Whether the column has been taken off the targets, after the settings stopped copying it.
ALTER TABLE dsp_pipeline.column_history ADD is_dropped boolean NOT NULL DEFAULT false;
UPDATE dsp_pipeline.column_history SET is_dropped = true
WHERE table_name || '.' || name IN (
    SELECT name FROM dsp_pipeline.withdrawal WHERE kind = 'column' AND is_out AND is_applied
);

-- The latest moment that the targets and the bucket have noted together.
ALTER TABLE dsp_pipeline.pairing ADD announced timestamptz NOT NULL DEFAULT 'epoch';

-- A random token for each command that has withdrawn something. dsp-db has a copy.
CREATE TABLE dsp_pipeline.receipt (
    token text PRIMARY KEY,
    issued_at timestamptz NOT NULL
);

-- Each time that a target was found to be from an earlier moment than the rest.
CREATE TABLE dsp_pipeline.restore (
    noticed_at timestamptz PRIMARY KEY DEFAULT clock_timestamp(),
    -- The history is lost from here until `mended_at`. NULL if geo-target was not restored.
    lost_after timestamptz,
    -- Whether the migration has given up its checkpoints.
    is_rereading boolean NOT NULL DEFAULT false,
    mended_at timestamptz
);
