-- SVG paths on a grid: every state, and the changed municipalities. states, municipalities: ids;
-- size: the grid's longer side.
WITH outline AS (
    SELECT 'state' AS kind, id = ANY ({states}::text[]) AS changed, geom
    FROM dsp.territory_level_2 WHERE NOT ST_IsEmpty(geom)
    UNION ALL
    SELECT 'municipality', true, geom
    FROM dsp.territory_level_3 WHERE id = ANY ({municipalities}::text[]) AND NOT ST_IsEmpty(geom)
), projected AS (
    SELECT kind, changed,
           ST_Transform(geom, (SELECT ST_SRID(geom) FROM outline LIMIT 1)) AS geom
    FROM outline
), frame AS (
    SELECT ST_XMin(box) AS x, ST_YMax(box) AS y,
           {size} / nullif(greatest(ST_XMax(box) - ST_XMin(box), ST_YMax(box) - ST_YMin(box)), 0) AS k
    FROM (SELECT ST_Extent(geom) AS box FROM projected) AS whole
)
SELECT kind, changed, ST_AsSVG(ST_Simplify(placed, 0.7), 1, 1) AS path,
       ST_XMin(placed) AS left, ST_XMax(placed) AS right,
       -ST_YMax(placed) AS top, -ST_YMin(placed) AS bottom
FROM projected, frame, ST_TransScale(geom, -x, -y, k, k) AS placed
WHERE k IS NOT NULL
ORDER BY kind DESC
