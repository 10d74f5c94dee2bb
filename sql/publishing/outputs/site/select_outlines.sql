-- A municipality's border and its properties as JSON, with each outline as TWKB in base 64.
-- id: NULL to draw no border; table; within; part; geometry: in degrees; tolerance: in degrees.
WITH shape AS (
    SELECT t.id::text, {part} AS part, {geometry} AS geom FROM {table} AS t WHERE {within}
    UNION ALL
    SELECT id, NULL, ST_Transform(geom, 4326) FROM dsp.territory_level_3 WHERE id = {id}
), encoded AS (
    SELECT id, part, replace(encode(
        ST_AsTWKB(ST_Simplify(ST_Force2D(ST_CurveToLine(geom)), {tolerance}, true), 5), 'base64'
    ), E'\n', '') AS outline
    FROM shape
)
SELECT format(
    '{{"border":%s,"ids":%s,"parts":%s,"outlines":%s}}',
    coalesce((SELECT to_json(outline) FROM encoded WHERE part IS NULL), 'null'),
    to_json(array_agg(id)), to_json(array_agg(part)), to_json(array_agg(outline))
)
FROM (SELECT * FROM encoded WHERE part IS NOT NULL ORDER BY id COLLATE "C") AS properties
