-- Of the keys that some staged files share with some stored ones, how many lie somewhere else.
-- table; key; staged, stored: the files.
SELECT count(*) FILTER (WHERE ST_SRID(t.geom) = ST_SRID(s.geom) AND NOT t.geom::box2d && s.geom::box2d)
FROM {table} AS t
JOIN staged AS s ON s.{key} = t.{key}
WHERE s.import_file = ANY ({staged}::text[]) AND t.import_file = ANY ({stored}::text[])
