-- Writes the staged rows that differ from the table's, and journals each.
-- table; table_name; columns; staged_columns; differences: per column, its name if it differs;
-- parent_before, parent_after: expressions; measured: whether to record areas; awaits;
-- list_reshaped: whether to return the ids of new outlines.
WITH changed AS MATERIALIZED (
    SELECT s.id, t.id IS NULL AS is_new, compared.columns,
           {parent_before} AS parent_before, {parent_after} AS parent_after,
           CASE WHEN {measured} AND 'geom' = ANY (compared.columns)
                THEN dsp_pipeline.area_m2_or_null(t.geom) END AS area_before,
           CASE WHEN {measured} THEN dsp_pipeline.area_m2_or_null(s.geom) END AS area_after
    FROM staged AS s
    -- LIMIT keeps this an index look-up, so the cost does not grow with the table.
    LEFT JOIN LATERAL (SELECT * FROM {table} WHERE id = s.id LIMIT 1) AS t ON true
    CROSS JOIN LATERAL (SELECT array_remove(ARRAY[{differences}], NULL) OFFSET 0) AS compared (columns)
    WHERE compared.columns <> ARRAY[]::text[]
), updated AS (
    UPDATE {table} AS t SET ({columns}) = ROW({staged_columns})
    FROM staged AS s
    WHERE t.id = s.id AND t.id = ANY (ARRAY(SELECT id FROM changed WHERE NOT is_new))
), inserted AS (
    INSERT INTO {table} ({columns})
    SELECT {columns} FROM staged WHERE id IN (SELECT id FROM changed WHERE is_new)
), journalled AS (
    INSERT INTO dsp_pipeline.journal (
        table_name, row_id, kind, changed_columns, parent_before, parent_after,
        area_before_m2, area_after_m2, awaits
    )
    SELECT {table_name}, id, CASE WHEN is_new THEN 'insert' ELSE 'update' END,
           CASE WHEN NOT is_new THEN columns END, parent_before, parent_after,
           CASE WHEN is_new OR 'geom' = ANY (columns) THEN area_before ELSE area_after END,
           area_after, {awaits}
    FROM changed
)
SELECT count(*) FILTER (WHERE is_new) AS inserted,
       count(*) FILTER (WHERE NOT is_new) AS updated,
       array_agg(id) FILTER (WHERE {list_reshaped} AND 'geom' = ANY (columns)) AS reshaped
FROM changed
