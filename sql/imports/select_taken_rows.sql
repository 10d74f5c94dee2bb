-- The stored rows of other files that have staged keys, and how many of them lie somewhere else.
-- table; key; files: those that this import replaces.
SELECT t.import_file AS file, array_agg(t.{key}::text) AS keys,
       count(*) FILTER (WHERE ST_SRID(t.geom) = ST_SRID(s.geom) AND NOT t.geom::box2d && s.geom::box2d) AS elsewhere
FROM {table} AS t
JOIN staged AS s ON s.{key} = t.{key}
WHERE t.import_file <> ALL ({files}::text[])
GROUP BY 1
ORDER BY 1
