-- The ground that the surface `f` shares with each other outline, as view `neighbour` has it.
-- table_name; others: a condition on o.
SELECT other, area_m2, is_covered, covers_other, geom
FROM (
    SELECT *, coalesce(
        least(CASE WHEN is_covered THEN f.area_m2 END, CASE WHEN covers_other THEN other_m2 END),
        dsp_pipeline.geodesic_m2(geom)
    ) AS area_m2
    FROM (
        SELECT other, other_m2, is_covered, covers_other, ST_Multi(ST_CollectionExtract(CASE
            WHEN is_covered OR covers_other THEN NULL
            -- The same side always goes first, so that both sides find the same vertices.
            WHEN f.outline < other THEN ST_Intersection(f.geom, other_geom)
            ELSE ST_Intersection(other_geom, f.geom)
        END, 3)) AS geom
        FROM (
            SELECT *, f.geom @ other_geom AND ST_Covers(other_geom, f.geom) AS is_covered,
                   other_geom @ f.geom AND ST_Covers(f.geom, other_geom) AS covers_other
            FROM (
                SELECT DISTINCT ON (o.outline) o.outline AS other, o.area_m2 AS other_m2, o.geom AS other_geom
                FROM dsp_pipeline.surface AS o
                WHERE o.table_name = {table_name} AND o.geom && f.geom AND o.outline <> f.outline AND {others}
                OFFSET 0
            ) AS near
            WHERE ST_Intersects(f.geom, other_geom)
            -- Each OFFSET keeps the planner from doing the work again for each use of its result.
            OFFSET 0
        ) AS touching
        OFFSET 0
    ) AS cut
    OFFSET 0
) AS measured
WHERE area_m2 > 0
