-- The readable tables and views that have a geometry, with their foreign keys. schemas: or NULL.
SELECT n.nspname AS schema, c.relname AS name, format('%I.%I', n.nspname, c.relname) AS written,
       greatest(c.reltuples, 0)::bigint AS estimate,
       ARRAY(
           SELECT ARRAY[a.attname::text, format('%I.%I', pn.nspname, p.relname)]
           FROM pg_constraint AS k
           JOIN pg_attribute AS a ON a.attrelid = c.oid AND ARRAY[a.attnum] = k.conkey
           JOIN pg_class AS p ON p.oid = k.confrelid
           JOIN pg_namespace AS pn ON pn.oid = p.relnamespace
           WHERE k.conrelid = c.oid AND k.contype = 'f'
       ) AS foreign_keys
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relpersistence <> 't'
  AND coalesce(n.nspname = ANY ({schemas}::text[]),
               n.nspname NOT IN ('dsp', 'tiger', 'tiger_data', 'topology'))
  AND c.relname <> 'raster_columns'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
  AND EXISTS (
      SELECT FROM pg_attribute AS a JOIN pg_type AS t ON t.oid = a.atttypid
      WHERE a.attrelid = c.oid AND NOT a.attisdropped AND t.typname IN ('geometry', 'geography')
  )
ORDER BY 1, 2
