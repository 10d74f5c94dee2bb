-- Some rows as table `net_area` holds them. Each outline is overlaid once, for its row that ranks first.
-- table_name; ids; first_row; shared, tiles: those of `f`; min_overlap; min_small: as in add_tiles;
-- is_property; inside: select_inside for `s`.
SELECT s.table_name, s.id, s.parent_id AS property_id, s.level_3, round(s.area_m2::numeric, 4) AS area_m2,
       round(net.m2::numeric, 4) AS net_m2,
       round(CASE WHEN {is_property} THEN by_any END::numeric, 4) AS overlap_m2,
       round(CASE WHEN t.geom IS NULL OR s.geom IS NULL THEN NULL
                  WHEN t.covers THEN 0
                  WHEN NOT ST_Intersects(t.geom, s.geom) THEN s.area_m2
                  ELSE least(s.area_m2, dsp_pipeline.geodesic_m2(ST_Difference(s.geom, t.geom)))
             END::numeric, 4) AS outside_m2,
       listed AS listed_overlaps, s.is_invalid, is_identical, s.declared_area_differs,
       round(shared_m2::numeric, 4) AS shared_m2, s.is_left_out,
       CASE WHEN NOT {is_property} OR s.outline IS NULL OR net.m2 <= 0 THEN NULL
            WHEN t.covers THEN jsonb_build_object(s.level_3, round(net.m2::numeric, 4))
            WHEN is_tiled THEN tiles_inside_m2
            ELSE ({inside})
       END AS inside_m2
FROM (
    SELECT asked.ids, f.id AS first_id, ground.parts, ground.earlier, ground.shared_m2, ground.is_tiled,
           ground.listed + CASE WHEN f.area_m2 >= {min_overlap} THEN f.copies - 1 ELSE 0 END AS listed,
           ground.is_identical OR coalesce(f.copies > 1, false) AS is_identical,
           coalesce(tiled.by_earlier, covered.by_earlier) AS by_earlier,
           CASE WHEN f.copies > 1 THEN f.area_m2 ELSE coalesce(tiled.by_any, covered.by_any) END AS by_any,
           tiled.inside_m2 AS tiles_inside_m2
    FROM (
        SELECT outline, array_agg(id) AS ids FROM dsp_pipeline.surface
        WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
        GROUP BY outline
        -- PostGIS keeps a border ready for as long as it comes again.
        ORDER BY min(level_3)
    ) AS asked
    LEFT JOIN LATERAL ({first_row}) AS f ON true
    CROSS JOIN LATERAL (
        -- An overlay's vertices, and so its geodesic area, depend on the order of its parts.
        SELECT array_agg(
                   CASE WHEN NOT is_covered THEN coalesce(geom, (
                       SELECT geom FROM dsp_pipeline.surface WHERE table_name = {table_name} AND outline = other LIMIT 1
                   )) END ORDER BY ranks_before DESC, other
               ) FILTER (WHERE NOT is_tiled AND (ranks_before OR {is_property})) AS parts,
               array_agg(CASE WHEN geom IS NOT NULL OR covers_other THEN area_m2 END ORDER BY ranks_before DESC, other)
                   FILTER (WHERE NOT is_tiled) AS areas,
               count(*) FILTER (WHERE ranks_before)::integer AS earlier,
               coalesce(sum(area_m2), 0) AS shared_m2,
               coalesce(sum(copies) FILTER (WHERE area_m2 >= {min_overlap}), 0) AS listed,
               coalesce(bool_or(is_covered AND covers_other), false) AS is_identical,
               coalesce(bool_or(is_tiled), false) AS is_tiled
        FROM (
            SELECT *, count(*) FILTER (WHERE area_m2 < f.area_m2 / 100) OVER () >= {min_small} AS is_tiled
            FROM ({shared}) AS shared
        ) AS pairs, LATERAL (
            SELECT count(*) AS copies, bool_or((created_at, ranked_id) < (f.created_at, f.ranked_id)) AS ranks_before
            FROM dsp_pipeline.surface WHERE table_name = {table_name} AND outline = other
        ) AS others
        WHERE copies > 0
    ) AS ground
    CROSS JOIN dsp_pipeline.covered_m2(f.geom, f.area_m2, ground.parts, ground.areas, ground.earlier) AS covered
    LEFT JOIN LATERAL (
        WITH tiles AS MATERIALIZED (SELECT * FROM ({tiles}) AS tiles WHERE ground.is_tiled)
        -- The tiles' areas do not quite add up to the outline's, as each new vertex bends an edge.
        SELECT CASE WHEN bool_and(by_earlier = area_m2) THEN f.area_m2 ELSE least(f.area_m2, sum(by_earlier)) END AS by_earlier,
               CASE WHEN bool_and(by_any = area_m2) THEN f.area_m2 ELSE least(f.area_m2, sum(by_any)) END AS by_any,
               (
                   SELECT jsonb_object_agg(key, m2)
                   FROM (SELECT key, sum(value::numeric) AS m2 FROM tiles, jsonb_each(inside_m2) GROUP BY key) AS sums
               ) AS inside_m2
        FROM tiles
        HAVING count(*) > 0
    ) AS tiled ON true
    OFFSET 0
) AS ground
CROSS JOIN LATERAL (
    SELECT * FROM dsp_pipeline.surface WHERE table_name = {table_name} AND id = ANY (ground.ids) OFFSET 0
) AS s
CROSS JOIN LATERAL (SELECT CASE WHEN s.id <> first_id THEN 0 ELSE s.area_m2 - by_earlier END) AS net (m2)
LEFT JOIN LATERAL (
    SELECT geom, ST_Covers(geom, s.geom) AS covers FROM dsp_pipeline.surface
    WHERE {is_property} AND table_name = 'territory_level_3' AND id = s.level_3
    LIMIT 1
) AS t ON true
