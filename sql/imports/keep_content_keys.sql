-- A staged row keeps the import_id of the one stored row that it replaces with the same outline, so
-- that new values are an edit. table; files: those that are replaced; link: its property's code or NULL.
WITH candidate AS (
    SELECT import_id, true AS is_new, {link}::text AS link, md5(geom::bytea) AS outline
    FROM staged AS s
    WHERE geom IS NOT NULL AND NOT EXISTS (SELECT FROM {table} AS t WHERE t.import_id = s.import_id)
    UNION ALL
    SELECT import_id, false, {link}::text, md5(geom::bytea)
    FROM {table} AS t
    WHERE import_file = ANY ({files}::text[])
      AND NOT EXISTS (SELECT FROM staged AS s WHERE s.import_id = t.import_id)
), pair AS (
    SELECT min(import_id) FILTER (WHERE is_new) AS new, min(import_id) FILTER (WHERE NOT is_new) AS old
    FROM candidate
    GROUP BY link, outline
    HAVING count(*) = 2 AND count(*) FILTER (WHERE is_new) = 1
)
UPDATE staged SET import_id = pair.old FROM pair WHERE import_id = pair.new
