-- Every id that a table or its statistics have, but for those whose overlay is known to fail.
-- rows; table_name; among: a condition on level_3.
SELECT id FROM (
    SELECT id::text, level_3 FROM ({rows}) AS r
    UNION ALL
    SELECT id, level_3 FROM dsp_pipeline.surface WHERE table_name = {table_name}
    UNION ALL
    SELECT id, level_3 FROM dsp_pipeline.net_area WHERE table_name = {table_name}
    UNION ALL
    SELECT id, '' FROM dsp_pipeline.piece WHERE table_name = {table_name}
    UNION ALL
    SELECT id, level_3 FROM dsp_pipeline.screened WHERE {table_name} = 'area_of_interest'
) AS known
WHERE {among}
  AND id NOT IN (SELECT row_id FROM dsp_pipeline.finding WHERE table_name = {table_name} AND step = 'statistics')
GROUP BY id
ORDER BY min(level_3), id
