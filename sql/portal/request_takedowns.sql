-- Requests a takedown for some territories, for the rows in no state, and for the country. Gives their
-- levels and ids. condition: over level and id.
WITH territory (level, id) AS (
    SELECT 2, id::text FROM dsp.territory_level_2 UNION ALL SELECT 3, id::text FROM dsp.territory_level_3
), requested AS (
    SELECT level, id FROM territory WHERE {condition} UNION ALL VALUES (2, ''), (0, '')
), hastened AS (
    -- A state's own files do not wait for their turn.
    DELETE FROM dsp_pipeline.state_build WHERE (2, id) IN (TABLE requested)
)
INSERT INTO dsp_pipeline.takedown (level, id) TABLE requested
ON CONFLICT (level, id) DO UPDATE SET request = excluded.request
RETURNING level, id
