-- Of the rows that have the outline of `asked`, the one that ranks first, and how many they are. table_name.
SELECT id, outline, created_at, ranked_id, area_m2, geom, count(*) OVER () AS copies
FROM dsp_pipeline.surface
WHERE table_name = {table_name} AND outline = asked.outline
ORDER BY created_at, ranked_id
LIMIT 1
