-- Every territory's totals. A level 3's `version` changes whenever a figure of one of its properties is
-- computed again, as its total is then summed again, and when one that they overlap is deleted.
-- Parameters: none.
WITH deleted AS (
    SELECT row_id AS id FROM dsp_pipeline.statistics_due
    WHERE (stage, table_name) = ('read', 'area_of_interest')
      AND NOT EXISTS (SELECT FROM dsp.area_of_interest WHERE id = row_id)
), overlapped AS (
    SELECT territory_level_3_id AS level_3, count(*) AS deleted
    FROM deleted, LATERAL (
        SELECT second_id FROM dsp_statistics.overlap WHERE first_id = deleted.id
        UNION ALL
        SELECT first_id FROM dsp_statistics.overlap WHERE second_id = deleted.id
    ) AS other (id)
    JOIN dsp.area_of_interest AS property ON property.id = other.id
    GROUP BY 1
)
SELECT territory.*, concat_ws(' ', total.xmin, overlapped.deleted) AS version
FROM dsp_statistics.territory
LEFT JOIN dsp_pipeline.level_3_total AS total ON (level, id, 'area_of_interest') = (3, level_3, table_name)
LEFT JOIN overlapped ON (level, id) = (3, overlapped.level_3)
