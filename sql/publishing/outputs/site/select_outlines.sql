-- A municipality's border and its properties as JSON. id: NULL to draw no border; table; within;
-- geometry: in degrees; shape: spell_shape of `geom`.
WITH outline AS (
    SELECT t.id::text, {geometry} AS geom FROM {table} AS t WHERE {within}
    UNION ALL
    SELECT NULL, ST_Transform(ST_Force2D(ST_CurveToLine(geom)), 4326) FROM dsp.territory_level_3 WHERE id = {id}
), encoded AS (
    SELECT id, {shape} AS shape FROM outline
)
SELECT format(
    '{{"border":%s,"ids":%s,"outlines":%s}}',
    coalesce((SELECT to_json(shape) FROM encoded WHERE id IS NULL), 'null'),
    to_json(array_agg(id)), to_json(array_agg(shape))
)
FROM (SELECT * FROM encoded WHERE id IS NOT NULL ORDER BY id COLLATE "C") AS properties
