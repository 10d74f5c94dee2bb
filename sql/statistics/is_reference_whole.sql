-- An expression: whether all of a reference has been copied, listed for reading, and repaired. table_name.
(
    SELECT EXISTS (SELECT FROM dsp_pipeline.history_start WHERE table_name = {table_name} AND since IS NOT NULL)
       AND NOT EXISTS (
           SELECT FROM dsp_pipeline.statistics_due WHERE stage = 'read' AND table_name = {table_name} AND row_id IS NULL
       )
       AND NOT EXISTS (SELECT FROM dsp_pipeline.finding WHERE table_name = {table_name} AND step = 'statistics')
)
