-- Removes some rows, and the overlaps of each outline that no other row has. table_name; ids.
WITH removed AS (
    DELETE FROM dsp_pipeline.surface WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
    RETURNING outline, parent_id
), outlines AS (
    SELECT outline, (
        SELECT id FROM dsp_pipeline.surface
        WHERE table_name = {table_name} AND outline = distinct_outlines.outline AND id <> ALL ({ids}::text[])
        ORDER BY number LIMIT 1
    ) AS remaining_id
    FROM (SELECT DISTINCT outline FROM removed) AS distinct_outlines
), gone AS (
    SELECT outline FROM outlines WHERE remaining_id IS NULL
), as_first AS (
    DELETE FROM dsp_pipeline.overlap WHERE table_name = {table_name} AND first_outline = ANY (ARRAY(TABLE gone))
), as_second AS (
    DELETE FROM dsp_pipeline.overlap WHERE table_name = {table_name} AND second_outline = ANY (ARRAY(TABLE gone))
), uncounted AS (
    DELETE FROM dsp_pipeline.net_area WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
    RETURNING level_3
), unscreened AS (
    DELETE FROM dsp_pipeline.screened WHERE {table_name} = 'area_of_interest' AND id = ANY ({ids}::text[])
), forgiven AS (
    DELETE FROM dsp_pipeline.finding
    WHERE table_name = {table_name} AND step = 'statistics' AND row_id = ANY ({ids}::text[])
)
INSERT INTO dsp_pipeline.statistics_due
SELECT 'total', '', level_3 FROM uncounted
UNION
SELECT 'screen', 'area_of_interest', parent_id FROM removed
WHERE {table_name} <> 'area_of_interest' AND outline IS NOT NULL
  AND EXISTS (SELECT FROM dsp_pipeline.screened WHERE id = parent_id OFFSET 0)
UNION
-- The row that was to look for the outline's overlaps may be among those removed.
SELECT 'overlaps', {table_name}, remaining_id FROM outlines WHERE remaining_id IS NOT NULL
