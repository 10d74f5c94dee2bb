-- Counts some rows as drastically changed from now on. table_name; ids.
INSERT INTO dsp_pipeline.drastic_change (table_name, row_id)
SELECT {table_name}, unnest({ids}::text[])
ON CONFLICT (table_name, row_id) DO UPDATE SET changed_at = now()
