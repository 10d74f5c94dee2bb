-- What each table covers of the surface `s`: the area, that under each feature, and the shapes, of which
-- NULL is all of `s`. A feature that covers only a sliver is left out.
-- pieces: a relation of table_name, id and geom; min_overlap.
SELECT table_name,
       CASE WHEN count(*) = 1 THEN max(m2) ELSE (dsp_pipeline.covered_m2(
           s.geom, s.area_m2, array_agg(ground ORDER BY id COLLATE "C"), array_agg(m2 ORDER BY id COLLATE "C"), 0
       )).by_any END AS area_m2,
       jsonb_object_agg(id, round(m2::numeric, 2)) AS features, array_agg(ground) AS grounds
FROM (
    SELECT table_name, id, ground, least(s.area_m2, dsp_pipeline.geodesic_m2(ground)) AS m2
    FROM (
        -- A new vertex on an edge moves a geodesic area a little, so the planar one tells when all is covered.
        SELECT table_name, id,
               CASE WHEN NOT bool_or(cut IS NULL) AND sum(ST_Area(cut)) < ST_Area(s.geom) * (1 - 1e-9)
                    THEN ST_Union(cut ORDER BY ST_XMin(cut), ST_YMin(cut)) END AS ground
        FROM (
            SELECT table_name, id,
                   CASE WHEN NOT (s.geom @ geom AND ST_Covers(geom, s.geom))
                        THEN ST_CollectionExtract(ST_Intersection(geom, s.geom), 3) END AS cut
            FROM {pieces} AS pieces
            WHERE ST_Intersects(geom, s.geom)
            -- Each OFFSET keeps the planner from doing the work again for each use of its result.
            OFFSET 0
        ) AS cuts
        GROUP BY table_name, id
    ) AS by_feature
    OFFSET 0
) AS measured
WHERE m2 > 0 AND m2 >= least({min_overlap}, s.area_m2)
GROUP BY table_name
