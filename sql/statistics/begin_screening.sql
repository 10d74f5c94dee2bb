-- Forgets all that was screened, and has it done anew. signature; tables: the references';
-- prefix: that of any reference's table; is_on.
TRUNCATE dsp_pipeline.piece, dsp_pipeline.screened;
DELETE FROM dsp_pipeline.surface WHERE starts_with(table_name, {prefix});
DELETE FROM dsp_pipeline.finding WHERE step = 'statistics' AND starts_with(table_name, {prefix});
DELETE FROM dsp_pipeline.statistics_due WHERE stage = 'screen' OR starts_with(table_name, {prefix});
INSERT INTO dsp_pipeline.statistics_due
SELECT 'read', unnest({tables}::text[]), NULL
UNION ALL
SELECT 'screen', table_name, id FROM dsp_pipeline.surface WHERE {is_on} AND table_name = 'area_of_interest';
UPDATE dsp_pipeline.statistics_state SET references_signature = {signature}
