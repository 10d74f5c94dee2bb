-- The kept contents of some level 3 territories, if their rows have not been written since.
-- columns; ids, versions: one entry per territory.
SELECT id, signature, {columns}
FROM dsp_pipeline.published_contents
WHERE (id, version) IN (SELECT * FROM unnest({ids}::text[], {versions}::text[]))
