-- Notes that some keys are about to be written. entries.
INSERT INTO dsp_pipeline.ledger (key, output, level, territory_id, theme)
SELECT key, output, level, territory_id, theme FROM {entries}
ON CONFLICT (key) DO UPDATE SET digest = '', output = excluded.output
