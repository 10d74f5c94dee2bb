-- The net area of the surface `s` within each level 3 border that it reaches, by that territory's id.
-- It reads `ground` of select_figures. Parameters: none.
WITH reached AS MATERIALIZED (
    SELECT id, geom FROM dsp_pipeline.surface AS border
    WHERE table_name = 'territory_level_3' AND ST_Intersects(border.geom, s.geom)
), net AS MATERIALIZED (
    SELECT coalesce(ST_Difference(s.geom, ST_Union(ground.parts[:ground.earlier])), s.geom) AS geom
    WHERE EXISTS (SELECT FROM reached)
), measured AS MATERIALIZED (
    SELECT id, dsp_pipeline.geodesic_m2(ST_CollectionExtract(ST_Intersection(net.geom, reached.geom), 3)) AS m2
    FROM net, reached
)
SELECT jsonb_object_agg(id, round(m2::numeric, 4)) FROM measured WHERE m2 > 0
