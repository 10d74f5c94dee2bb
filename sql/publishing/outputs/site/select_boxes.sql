-- The id of each property of a municipality, and its box in degrees. table; within; geometry: in degrees.
SELECT id, CASE WHEN box IS NOT NULL THEN ARRAY[ST_XMin(box), ST_YMin(box), ST_XMax(box), ST_YMax(box)] END AS box
FROM (SELECT t.id::text, Box3D({geometry}) AS box FROM {table} AS t WHERE {within} OFFSET 0) AS property
