-- Makes due the figures of the rows that have or overlap the outline of some rows. Before a table has any
-- figures, all of its rows are due already. table_name; ids.
WITH own AS (
    SELECT DISTINCT outline FROM dsp_pipeline.surface WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
), touched AS (
    TABLE own
    UNION
    SELECT other FROM own, LATERAL (
        -- Without each OFFSET, the planner may read a whole table in order to join it.
        SELECT other FROM dsp_pipeline.neighbour WHERE table_name = {table_name} AND outline = own.outline OFFSET 0
    ) AS neighbours
)
INSERT INTO dsp_pipeline.statistics_due
SELECT 'figures', {table_name}, id
FROM touched, LATERAL (
    SELECT id FROM dsp_pipeline.surface WHERE table_name = {table_name} AND outline = touched.outline OFFSET 0
) AS s
WHERE id <> ALL ({ids}::text[])
  AND EXISTS (SELECT FROM dsp_pipeline.net_area WHERE table_name = {table_name})
  AND NOT EXISTS (
      SELECT FROM dsp_pipeline.statistics_due WHERE stage = 'figures' AND table_name = {table_name} AND row_id = s.id
      OFFSET 0
  )
