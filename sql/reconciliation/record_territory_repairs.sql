-- Has dsp-db take some territories again, and flags them. table; table_name; ids;
-- parent: an expression; awaits.
INSERT INTO dsp_pipeline.journal (table_name, row_id, kind, parent_after, awaits)
SELECT {table_name}, id, 'repair', {parent}, {awaits}
FROM {table}
WHERE id = ANY ({ids}::text[])
