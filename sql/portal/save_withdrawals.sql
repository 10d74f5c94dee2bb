-- Replaces the decisions on some properties or columns. rows: a list of values.
DELETE FROM dsp_pipeline.withdrawal
WHERE (kind, name) IN (SELECT kind, name FROM (VALUES {rows}) AS decided (kind, name));
INSERT INTO dsp_pipeline.withdrawal (kind, name, is_out, decided_at, reason) VALUES {rows}
