-- Forgets that some territories were exported. levels, ids: one entry per territory.
DELETE FROM dsp_pipeline.published_territory
WHERE (level, id) IN (SELECT * FROM unnest({levels}::int[], {ids}::text[]))
