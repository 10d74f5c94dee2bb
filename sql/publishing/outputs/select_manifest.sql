-- The manifest's entries as JSON text. Only the files of a state with change files have a sequence and
-- a series. as_of: a JSON object with the day of each "level id".
SELECT CASE WHEN described.sequence IS NULL THEN to_json(entry) ELSE to_json(numbered) END::text
FROM dsp_pipeline.ledger AS file,
     jsonb_to_record(details) AS described (
         territory_name text, format text, crs text, extent float8[], data_date timestamptz, notes text[],
         sequence bigint, series text
     ),
     LATERAL (
         SELECT key, territory_id, territory_name, level, theme, format, rows, bytes, sha256, crs,
                extent, to_char(data_date, 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS data_date,
                {as_of}::jsonb ->> concat(level, ' ', territory_id) AS as_of,
                to_char(generated_at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS generated_at, notes
     ) AS entry,
     LATERAL (SELECT entry.*, sequence, series) AS numbered
WHERE output = 'downloads' AND file.sha256 <> '' AND damage IS DISTINCT FROM 'missing'
ORDER BY file.key COLLATE "C"
