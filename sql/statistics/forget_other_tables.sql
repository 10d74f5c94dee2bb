-- The trigger lists the rows of every layer, but only KPI themes and references are read. tables.
DELETE FROM dsp_pipeline.statistics_due WHERE stage = 'read' AND table_name <> ALL ({tables})
