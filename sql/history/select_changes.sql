-- A property's changes, oldest first. id; unit: in square metres.
-- A first load has one entry for all rows. The property came with it if no later entry adds it,
-- and was then as its next change found it, or as it is now.
WITH change AS (
    SELECT * FROM dsp_pipeline.journal
    WHERE table_name = 'area_of_interest' AND row_id = {id} AND kind <> 'repair'
), loaded AS (
    SELECT first_load.seq, first_load.changed_at, state.*
    FROM (
        SELECT seq, changed_at FROM dsp_pipeline.journal
        WHERE table_name = 'area_of_interest' AND row_id IS NULL AND kind = 'load'
        ORDER BY seq LIMIT 1
    ) AS first_load, (
        SELECT seq AS until, kind, parent_before AS parent, area_before_m2 AS area FROM change
        UNION ALL
        SELECT NULL, 'update', territory_level_3_id, dsp_pipeline.area_m2_or_null(geom)
        FROM dsp.area_of_interest WHERE id = {id}
        ORDER BY until NULLS LAST LIMIT 1
    ) AS state
    WHERE state.kind <> 'insert' AND coalesce(state.until > first_load.seq, true)
)
SELECT changed_at AS "when", kind, coalesce(changed_columns, ARRAY[]::text[]) AS columns,
       round((area_before_m2 / {unit})::numeric, 3) AS area_before,
       round((area_after_m2 / {unit})::numeric, 3) AS area_after,
       parent_before AS territory_before, parent_after AS territory_after,
       (
           -- The delivery that had been imported by then, and whose date that run went on to record.
           SELECT as_of FROM dsp_pipeline.data_date
           WHERE level_3 = coalesce(parent_after, parent_before)
             AND imported_at <= changed_at AND recorded_at >= changed_at
           ORDER BY recorded_at, imported_at DESC LIMIT 1
       ) AS as_of
FROM (
    SELECT seq, changed_at, kind, changed_columns, area_before_m2, area_after_m2,
           parent_before, parent_after
    FROM change
    UNION ALL
    SELECT seq, changed_at, 'load', NULL, NULL, area, NULL, parent FROM loaded
) AS entry
ORDER BY seq
