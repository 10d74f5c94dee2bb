-- A source table and the columns that lead its indexes; no row for a view. table.
SELECT format('%I.%I', n.nspname, c.relname) AS name, c.reltuples AS rows,
       CASE WHEN c.relkind = 'p' THEN '' ELSE 'CONCURRENTLY ' END AS how,
       ARRAY(
           SELECT a.attname::text
           FROM pg_index AS i
           JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum = i.indkey[0]
           WHERE i.indrelid = c.oid AND i.indisvalid
       ) AS indexed
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.oid = {table}::regclass AND c.relkind IN ('r', 'p', 'm')
