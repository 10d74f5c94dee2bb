-- Keeps a version of each row that has a value in a column that is about to be dropped. No reader of the
-- journal has to follow. table; table_name; column; name: the column's, as text; parent, attributes: of t.
WITH entry AS (
    INSERT INTO dsp_pipeline.journal (table_name, row_id, kind, changed_columns, parent_before, parent_after, awaits)
    SELECT {table_name}, id, 'update', ARRAY[{name}], {parent}, {parent}, ARRAY[]::text[]
    FROM {table} AS t WHERE {column} IS NOT NULL
    RETURNING seq, row_id
)
INSERT INTO dsp_pipeline.version (seq, attributes, has_outline)
SELECT seq, {attributes}, false FROM entry JOIN {table} AS t ON t.id = entry.row_id
