-- The net area of a surface within each level 3 border that it reaches, by that territory's id.
-- It reads the parts of `ground`, the first of which rank before the surface. geom: the surface.
WITH reached AS MATERIALIZED (
    SELECT id, geom FROM dsp_pipeline.surface AS border
    WHERE table_name = 'territory_level_3' AND ST_Intersects(border.geom, {geom})
), net AS MATERIALIZED (
    SELECT coalesce(ST_Difference({geom}, ST_Union(ground.parts[:ground.earlier])), {geom}) AS geom
    WHERE EXISTS (SELECT FROM reached)
), measured AS MATERIALIZED (
    SELECT id, dsp_pipeline.geodesic_m2(ST_CollectionExtract(ST_Intersection(net.geom, reached.geom), 3)) AS m2
    FROM net, reached
)
SELECT jsonb_object_agg(id, round(m2::numeric, 4)) FROM measured WHERE m2 > 0
