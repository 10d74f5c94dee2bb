-- The published files of some territories. columns; levels, ids: one entry per territory.
SELECT {columns}
FROM dsp_pipeline.published_file
WHERE (level, territory_id) IN (SELECT * FROM unnest({levels}::smallint[], {ids}::text[]))
