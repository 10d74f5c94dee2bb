-- The least and the greatest longitude of some rows, counted from 0 to 360.
-- geometry; table; join, is_among: choose the rows.
SELECT ST_XMin(extent), ST_XMax(extent)
FROM (SELECT ST_Extent(ST_ShiftLongitude({geometry})) AS extent FROM {table} AS t {join} WHERE {is_among}) AS shifted
