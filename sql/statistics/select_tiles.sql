-- The tiles of the surface `f`, a grid of 16 by 16 over its box, as table `tile` holds them.
-- table_name; is_property; wanted: a condition on grid.number; inside: select_inside for `piece`.
SELECT grid.number, box, piece.area_m2, covered.by_earlier, covered.by_any,
       CASE WHEN {is_property} AND covered.by_earlier < piece.area_m2 THEN ({inside}) END AS inside_m2
FROM (
    SELECT number, ST_MakeEnvelope(
        west + width * (number % 16), south + height * (number / 16),
        west + width * (number % 16 + 1), south + height * (number / 16 + 1), 4326
    ) AS box
    FROM generate_series(0, 255) AS grid (number), LATERAL (
        SELECT ST_XMin(f.geom), ST_YMin(f.geom),
               (ST_XMax(f.geom) - ST_XMin(f.geom)) / 16, (ST_YMax(f.geom) - ST_YMin(f.geom)) / 16
        OFFSET 0
    ) AS extent (west, south, width, height)
    WHERE {wanted}
    OFFSET 0
) AS grid
CROSS JOIN LATERAL (
    SELECT geom, dsp_pipeline.geodesic_m2(geom) AS area_m2
    FROM ST_CollectionExtract(ST_Intersection(f.geom, box), 3) AS geom
    OFFSET 0
) AS piece
CROSS JOIN LATERAL (
    SELECT array_agg(geom ORDER BY ranks_before DESC, outline) AS parts,
           count(*) FILTER (WHERE ranks_before)::integer AS earlier
    FROM (
        SELECT DISTINCT ON (outline) outline, geom, (created_at, ranked_id) < (f.created_at, f.ranked_id) AS ranks_before
        FROM dsp_pipeline.surface
        WHERE table_name = {table_name} AND geom && piece.geom AND outline <> f.outline
        ORDER BY outline, ranks_before DESC
    ) AS near
    WHERE ranks_before OR {is_property}
) AS ground
CROSS JOIN dsp_pipeline.covered_m2(piece.geom, piece.area_m2, ground.parts, NULL, ground.earlier) AS covered
