-- Replaces what is kept of some level 3 territories. ids; columns; rows.
-- If another run stores one at the same time, either will do: each names its own version.
DELETE FROM dsp_pipeline.published_contents WHERE id = ANY ({ids}::text[]);
INSERT INTO dsp_pipeline.published_contents (id, signature, version, {columns})
VALUES {rows}
ON CONFLICT DO NOTHING
