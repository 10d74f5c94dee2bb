-- Fills a table that was empty. One journal entry stands for all its rows.
-- table; table_name; columns; awaits.
WITH inserted AS (
    INSERT INTO {table} ({columns}) SELECT {columns} FROM staged
), journalled AS (
    INSERT INTO dsp_pipeline.journal (table_name, kind, awaits)
    SELECT {table_name}, 'load', {awaits}
    WHERE EXISTS (SELECT FROM staged) AND NOT EXISTS (
        SELECT FROM dsp_pipeline.journal
        WHERE table_name = {table_name} AND row_id IS NULL AND awaits = {awaits}
    )
)
SELECT count(*) AS inserted, 0 AS updated, array_agg(id) FILTER (WHERE {list_reshaped}) AS reshaped
FROM staged
