-- The ground that the surface `s` shares with each other one. table_name; others: a condition on o;
-- own_rank, other_rank: their ids as they sort.
SELECT other_id, ranks_before, area_m2, geom
FROM (
    SELECT *, CASE WHEN geom IS NULL THEN s.area_m2 ELSE dsp_pipeline.geodesic_m2(geom) END AS area_m2
    FROM (
        SELECT o.id AS other_id, ranks_before,
               CASE WHEN s.geom ~= o.geom AND abs(s.area_m2 - o.area_m2) <= 1e-4 * s.area_m2
                         AND (s.geom::bytea = o.geom::bytea OR ST_Equals(s.geom, o.geom)) THEN NULL
                    -- The side that ranks first goes first, so that both sides find the same vertices.
                    WHEN ranks_before THEN ST_Multi(ST_CollectionExtract(ST_Intersection(o.geom, s.geom), 3))
                    ELSE ST_Multi(ST_CollectionExtract(ST_Intersection(s.geom, o.geom), 3))
               END AS geom
        FROM dsp_pipeline.surface AS o, LATERAL (
            SELECT (o.created_at, {other_rank} COLLATE "C", o.id COLLATE "C")
                 < (s.created_at, {own_rank} COLLATE "C", s.id COLLATE "C")
        ) AS ranking (ranks_before)
        WHERE o.table_name = {table_name} AND {others} AND ST_Intersects(s.geom, o.geom)
        OFFSET 0
    ) AS cut
    OFFSET 0
) AS measured
WHERE area_m2 > 0
