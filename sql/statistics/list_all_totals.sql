-- Makes the totals of every level 3 that has rows due. Parameters: none.
INSERT INTO dsp_pipeline.statistics_due SELECT DISTINCT 'total', '', level_3 FROM dsp_pipeline.level_3_total
