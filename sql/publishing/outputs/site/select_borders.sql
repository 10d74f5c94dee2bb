-- Some territories' borders as small SVG paths, in ten-thousandths of a degree. among: which.
SELECT level, territory_id, ST_AsSVG(ST_Scale(drawn, 10000, 10000), 1, 0),
       CASE WHEN NOT ST_IsEmpty(drawn)
            THEN ARRAY[ST_XMin(drawn), ST_YMin(drawn), ST_XMax(drawn), ST_YMax(drawn)] END,
       md5(geom::bytea)
FROM (
    SELECT 2 AS level, id::text AS territory_id, geom, 500 AS steps FROM dsp.territory_level_2
    UNION ALL
    SELECT 3, id, geom, 120 FROM dsp.territory_level_3
) AS territory
CROSS JOIN LATERAL (
    SELECT ST_CollectionExtract(ST_Force2D(ST_Transform(ST_CurveToLine(geom), 4326)), 3) OFFSET 0
) AS transformed (in_degrees)
CROSS JOIN LATERAL (
    -- One that crosses 180 degrees is kept in one piece.
    SELECT CASE WHEN ST_XMax(in_degrees) - ST_XMin(in_degrees) > 180
                THEN ST_ShiftLongitude(in_degrees) ELSE in_degrees END OFFSET 0
) AS unwrapped (whole)
CROSS JOIN LATERAL (SELECT ST_Simplify(whole, sqrt(ST_Area(whole)) / steps, true) OFFSET 0) AS simplified (drawn)
WHERE {among}
