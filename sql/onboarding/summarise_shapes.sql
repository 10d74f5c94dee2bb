-- What a table's first geometries are like, and its rows up to a limit. table; geometry; limit.
SELECT (SELECT count(*) FROM (SELECT FROM {table} LIMIT {limit}) AS counted) AS rows,
       mode() WITHIN GROUP (ORDER BY nullif(ST_SRID(shape), 0)) AS srid,
       coalesce(mode() WITHIN GROUP (ORDER BY ST_Dimension(shape)), 2) = 2 AS polygons,
       -- In square metres, roughly: enough to tell a municipality from a farm.
       coalesce(percentile_disc(0.5) WITHIN GROUP (ORDER BY
           ST_Area(ST_Envelope(shape)) * CASE WHEN abs(ST_XMax(shape)) <= 180 THEN 1e10 ELSE 1 END
       ), 0) AS size
FROM (SELECT {geometry}::geometry AS shape FROM {table} LIMIT 1000) AS sample
