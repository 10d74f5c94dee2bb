-- The manifest's entries as JSON text.
SELECT to_json(entry)::text
FROM (
    SELECT key, territory_id, territory_name, level, theme, format, rows, bytes, sha256, crs,
           extent, to_char(data_date, 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS data_date,
           to_char(generated_at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS generated_at, notes
    FROM dsp_pipeline.published_file
) AS entry
ORDER BY key COLLATE "C"
