-- Version 3 of the pipeline's state: what the guards count.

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
CREATE INDEX finding_accepted ON dsp_pipeline.finding (table_name, accepted_at) WHERE rejected
