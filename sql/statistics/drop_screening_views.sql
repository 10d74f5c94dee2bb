-- Drops the screening's views and totals. signature: of the views to come.
DROP VIEW IF EXISTS dsp_statistics.screening, dsp_statistics.touched_feature, dsp_statistics.screening_total;
DELETE FROM dsp_pipeline.screening_total;
UPDATE dsp_pipeline.statistics_state SET rules_signature = {signature}
