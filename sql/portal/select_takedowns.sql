-- The requests that stand. The country's covers the objects of a territory that is gone. Parameters: none.
SELECT level, id, request FROM dsp_pipeline.takedown
WHERE id = '' OR (level, id) IN (
    SELECT 2, id::text FROM dsp.territory_level_2 UNION ALL SELECT 3, id::text FROM dsp.territory_level_3
)
