-- The kind of a table's latest journal entry. table_name.
SELECT kind FROM dsp_pipeline.journal WHERE table_name = {table_name} ORDER BY seq DESC LIMIT 1
