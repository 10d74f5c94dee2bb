-- The readable tables and views that have a geometry. schemas: or NULL.
SELECT n.nspname AS schema, c.relname AS name, format('%I.%I', n.nspname, c.relname) AS written,
       greatest(c.reltuples, 0)::bigint AS estimate
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relpersistence <> 't'
  AND coalesce(n.nspname = ANY ({schemas}::text[]),
               n.nspname NOT IN ('dsp', 'dsp_import', 'tiger', 'tiger_data', 'topology'))
  AND c.relname <> 'raster_columns'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
  AND EXISTS (
      SELECT FROM pg_attribute AS a JOIN pg_type AS t ON t.oid = a.atttypid
      WHERE a.attrelid = c.oid AND NOT a.attisdropped AND t.typname IN ('geometry', 'geography')
  )
ORDER BY 1, 2
