-- The territories with a change that the statistics have yet to take in. Parameters: none.
WITH changed AS (
    SELECT DISTINCT level_3
    FROM (SELECT DISTINCT stage = 'total' AS is_total, table_name, row_id FROM dsp_pipeline.statistics_due WHERE stage <> 'check') AS due
    CROSS JOIN LATERAL (
        SELECT due.row_id WHERE is_total
        UNION ALL
        SELECT id FROM dsp.territory_level_3 WHERE due.row_id IS NULL
        UNION ALL
        SELECT level_3 FROM dsp_pipeline.surface WHERE (table_name, id) = (due.table_name, due.row_id)
        UNION ALL
        SELECT territory_level_3_id FROM dsp.area_of_interest WHERE due.table_name = 'area_of_interest' AND id = due.row_id
        UNION ALL
        -- A new feature has no surface yet, and the journal names its property.
        SELECT property.territory_level_3_id
        FROM dsp_pipeline.journal JOIN dsp.area_of_interest AS property ON property.id = journal.parent_after
        WHERE due.table_name <> 'area_of_interest' AND (journal.table_name, journal.row_id) = (due.table_name, due.row_id)
    ) AS touched (level_3)
)
SELECT DISTINCT place.level, place.id::text
FROM changed
JOIN dsp.territory_level_3 AS municipality ON municipality.id = level_3
CROSS JOIN LATERAL (VALUES (0, ''), (2, municipality.parent_id), (3, municipality.id)) AS place (level, id)
