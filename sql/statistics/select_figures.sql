-- Some rows as table `net_area` holds them. table_name; ids; shared; min_overlap; is_property;
-- inside: select_inside.
SELECT s.table_name, s.id, s.parent_id AS property_id, s.level_3, round(s.area_m2::numeric, 4) AS area_m2,
       round((s.area_m2 - covered.by_earlier)::numeric, 4) AS net_m2,
       round(CASE WHEN {is_property} THEN covered.by_any END::numeric, 4) AS overlap_m2,
       round(CASE WHEN t.geom IS NULL OR s.geom IS NULL THEN NULL
                  WHEN t.covers THEN 0
                  WHEN NOT ST_Intersects(t.geom, s.geom) THEN s.area_m2
                  ELSE least(s.area_m2, dsp_pipeline.geodesic_m2(ST_Difference(s.geom, t.geom)))
             END::numeric, 4) AS outside_m2,
       ground.listed AS listed_overlaps, s.is_invalid, ground.is_identical, s.declared_area_differs,
       round(ground.shared_m2::numeric, 4) AS shared_m2, s.is_left_out,
       CASE WHEN NOT {is_property} OR s.area_m2 <= covered.by_earlier THEN NULL
            WHEN t.covers THEN jsonb_build_object(s.level_3, round((s.area_m2 - covered.by_earlier)::numeric, 4))
            ELSE ({inside})
       END AS inside_m2
FROM dsp_pipeline.surface AS s
LEFT JOIN LATERAL (
    SELECT geom, ST_Covers(geom, s.geom) AS covers FROM dsp_pipeline.surface
    WHERE {is_property} AND table_name = 'territory_level_3' AND id = s.level_3
    LIMIT 1
) AS t ON true
CROSS JOIN LATERAL (
    -- An overlay's vertices, and so its geodesic area, depend on the order of its parts.
    SELECT array_agg(geom ORDER BY ranks_before DESC, other_id COLLATE "C")
               FILTER (WHERE ranks_before OR {is_property}) AS parts,
           array_agg(area_m2 ORDER BY ranks_before DESC, other_id COLLATE "C") AS areas,
           count(*) FILTER (WHERE ranks_before)::integer AS earlier,
           coalesce(sum(area_m2), 0) AS shared_m2,
           count(*) FILTER (WHERE area_m2 >= {min_overlap}) AS listed,
           coalesce(bool_or(geom IS NULL), false) AS is_identical
    FROM ({shared}) AS shared
) AS ground
CROSS JOIN dsp_pipeline.covered_m2(s.geom, s.area_m2, ground.parts, ground.areas, ground.earlier) AS covered
WHERE s.table_name = {table_name} AND s.id = ANY ({ids}::text[])
