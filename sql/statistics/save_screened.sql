-- Replaces some properties' results, and makes their level 3 due. ids; screened: the new rows.
DELETE FROM dsp_pipeline.screened WHERE id = ANY ({ids}::text[]);
INSERT INTO dsp_pipeline.screened {screened};
INSERT INTO dsp_pipeline.statistics_due
SELECT DISTINCT 'total', '', level_3 FROM dsp_pipeline.surface
WHERE table_name = 'area_of_interest' AND id = ANY ({ids}::text[])
