-- Drops the export records of deleted territories, so that one that returns is exported again.
DELETE FROM dsp_pipeline.published_territory
WHERE id <> '' AND (level, id) NOT IN (
    SELECT 2, id FROM dsp.territory_level_2 UNION ALL SELECT 3, id FROM dsp.territory_level_3
);

DELETE FROM dsp_pipeline.published_contents WHERE id NOT IN (SELECT id FROM dsp.territory_level_3)
