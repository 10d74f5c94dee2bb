-- For each of a table's first polygons, some columns' values per square metre of its outline.
-- table; geometry; srid: of an outline that has none; columns.
SELECT ARRAY(SELECT stated / area_m2 FROM unnest(stated_areas) AS stated)
FROM (
    -- EPSG:6933 keeps areas, and takes an invalid outline as it is.
    SELECT ARRAY[{columns}]::float8[] AS stated_areas, ST_Area(ST_Transform(
        CASE ST_SRID({geometry}::geometry) WHEN 0 THEN ST_SetSRID({geometry}::geometry, {srid})
                                           ELSE {geometry}::geometry END, 6933
    )) AS area_m2
    FROM {table}
    LIMIT 1000
) AS sample
WHERE area_m2 > 0
