-- The one statement that writes a row of schema dsp on geo-target, with its journal entry
-- and its old version.
-- table; table_name; rows: the new values, with `id`; columns, new_columns: what they hold;
-- differences: for each column, its name if it differs; parent_before, parent_after, outline_after:
-- expressions over t (stored) and s (new); deleting: whether these rows are to go;
-- first_load: whether the table was empty; measured: whether to record areas; readers;
-- dated_at: an expression over s; attributes: one over t.
WITH change AS MATERIALIZED (
    SELECT s.id, compared.kind, compared.columns, {dated_at} AS dated_at,
           {parent_before} AS parent_before, {parent_after} AS parent_after,
           CASE WHEN {measured} AND ({deleting} OR 'geom' = ANY (compared.columns))
                THEN dsp_pipeline.area_m2_or_null(t.geom) END AS area_before,
           CASE WHEN {measured} THEN dsp_pipeline.area_m2_or_null({outline_after}) END AS area_after
    FROM {rows} AS s
    -- LIMIT keeps this an index look-up, so the cost does not grow with the table.
    LEFT JOIN LATERAL (SELECT * FROM {table} WHERE id = s.id LIMIT 1) AS t ON true
    CROSS JOIN LATERAL (
        SELECT CASE WHEN {deleting} THEN 'delete' WHEN t.id IS NULL THEN 'insert' ELSE 'update' END,
               array_remove(ARRAY[{differences}], NULL)
        OFFSET 0
    ) AS compared (kind, columns)
    WHERE NOT {first_load} AND ({deleting} OR compared.columns <> ARRAY[]::text[])
), updated AS (
    UPDATE {table} AS t SET ({columns}) = ROW({new_columns})
    FROM {rows} AS s
    WHERE NOT {first_load} AND t.id = s.id
      AND t.id = ANY (ARRAY(SELECT id FROM change WHERE kind = 'update'))
), inserted AS (
    INSERT INTO {table} ({columns})
    SELECT {columns} FROM {rows}
    WHERE id IN (SELECT id FROM change WHERE kind = 'insert') OR {first_load}
), removed AS (
    DELETE FROM {table} WHERE {deleting} AND id IN (SELECT id FROM change)
), journalled AS (
    INSERT INTO dsp_pipeline.journal (
        table_name, row_id, kind, changed_columns, parent_before, parent_after,
        area_before_m2, area_after_m2, awaits, dated_at
    )
    SELECT {table_name}, id, kind, CASE WHEN kind = 'update' THEN columns END,
           parent_before, parent_after,
           CASE WHEN kind = 'update' AND 'geom' <> ALL (columns) THEN area_after ELSE area_before END,
           area_after, {readers}::text[], dated_at
    FROM change
    UNION ALL
    -- One entry stands for all the rows of a first load.
    SELECT {table_name}, NULL, 'load', NULL, NULL, NULL, NULL, NULL, {readers}, NULL
    WHERE {first_load} AND EXISTS (SELECT FROM {rows}) AND NOT EXISTS (
        SELECT FROM dsp_pipeline.journal
        WHERE table_name = {table_name} AND row_id IS NULL AND kind = 'load' AND awaits = {readers}
          AND cardinality(awaits) > 0
    )
    RETURNING seq, row_id, kind, changed_columns, parent_before, parent_after
), kept AS (
    -- All parts of this statement see the table as it was before it.
    INSERT INTO dsp_pipeline.version (seq, attributes, has_outline, geom)
    SELECT entry.seq, {attributes}, outline.is_kept, CASE WHEN outline.is_kept THEN t.geom END
    FROM journalled AS entry
    JOIN LATERAL (SELECT * FROM {table} WHERE id = entry.row_id LIMIT 1) AS t ON true
    -- With a new parent too, as a withdrawal may erase the versions that follow.
    CROSS JOIN LATERAL (
        SELECT entry.kind = 'delete' OR 'geom' = ANY (entry.changed_columns)
               OR entry.parent_before IS DISTINCT FROM entry.parent_after
    ) AS outline (is_kept)
    WHERE entry.kind IN ('update', 'delete')
)
SELECT count(*) FILTER (WHERE kind = 'insert') AS inserted,
       count(*) FILTER (WHERE kind = 'update') AS updated,
       array_agg(id) FILTER (WHERE {table_name} = 'territory_level_3' AND 'geom' = ANY (columns))
           AS new_borders,
       (SELECT min(dated_at) FROM change) AS oldest_date
FROM (
    SELECT id, kind, columns FROM change
    UNION ALL
    SELECT id, 'insert', ARRAY['geom'] FROM {rows} WHERE {first_load}
) AS changed
