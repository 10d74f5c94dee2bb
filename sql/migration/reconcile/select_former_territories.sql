-- The level 3 territories that some properties have been in, and the level 2 that those have been in,
-- as far as the journal goes. ids.
WITH level_3 AS (
    SELECT DISTINCT parent AS id
    FROM dsp_pipeline.journal, unnest(ARRAY[parent_before, parent_after]) AS parent
    WHERE table_name = 'area_of_interest' AND row_id = ANY ({ids}::text[]) AND parent IS NOT NULL
)
SELECT 3, id FROM level_3
UNION
SELECT 2, parent_before FROM dsp_pipeline.journal JOIN level_3 ON row_id = id
WHERE table_name = 'territory_level_3' AND parent_before IS NOT NULL
