-- Empties all that the statistics have stored. Parameters: none.
DROP TRIGGER IF EXISTS note_statistics_due ON dsp_pipeline.journal;
TRUNCATE dsp_pipeline.statistics_state, dsp_pipeline.statistics_due, dsp_pipeline.surface,
         dsp_pipeline.overlap, dsp_pipeline.tile, dsp_pipeline.net_area, dsp_pipeline.level_3_total,
         dsp_pipeline.piece, dsp_pipeline.screened, dsp_pipeline.screening_total;
-- It would keep the columns that its rules name from being dropped.
DROP VIEW IF EXISTS dsp_statistics.screening;
DELETE FROM dsp_pipeline.finding WHERE step = 'statistics'
