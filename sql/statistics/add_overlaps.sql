-- Finds the overlaps of some rows' outlines. Of the rows that have one outline, the one that was read first
-- does that. table_name; ids; shared; max_parts: how many shapes of shared ground are stored for each.
INSERT INTO dsp_pipeline.overlap
SELECT {table_name}, least(f.outline, other), greatest(f.outline, other), shared.area_m2,
       CASE WHEN f.outline < other THEN is_covered ELSE covers_other END,
       CASE WHEN f.outline < other THEN covers_other ELSE is_covered END,
       CASE WHEN parts <= {max_parts} THEN shared.geom END
FROM (
    SELECT outline, number, area_m2, geom FROM dsp_pipeline.surface AS s
    WHERE table_name = {table_name} AND id = ANY ({ids}::text[]) AND outline IS NOT NULL AND NOT EXISTS (
        SELECT FROM dsp_pipeline.surface WHERE table_name = {table_name} AND outline = s.outline AND number < s.number
        OFFSET 0
    )
    OFFSET 0
) AS f
CROSS JOIN LATERAL (SELECT *, count(geom) OVER (ROWS UNBOUNDED PRECEDING) AS parts FROM ({shared}) AS pairs) AS shared
ON CONFLICT DO NOTHING
