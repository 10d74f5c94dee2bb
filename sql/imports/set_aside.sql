-- Moves the staged rows whose key is empty or repeated to dsp_import.set_aside, and gives their keys.
-- table_name; key.
WITH removed AS (
    DELETE FROM staged
    WHERE nullif(trim({key}::text), '') IS NULL
       OR trim({key}::text) IN (SELECT trim({key}::text) FROM staged GROUP BY 1 HAVING count(*) > 1)
    RETURNING *
)
INSERT INTO dsp_import.set_aside
SELECT {table_name}, import_file, nullif(trim({key}::text), ''), to_jsonb(removed.*) - 'geom' - 'import_file', geom
FROM removed
RETURNING coalesce(code, '(empty)')
