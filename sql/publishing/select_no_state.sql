-- The rows in no state have no flag. In its place, their version changes with each migration that has
-- written anything, and with each write to a municipality that has no state. Parameters: none.
SELECT concat_ws(' ', low, (
           SELECT sum(hashtextextended(id || xmin, 0)) FROM dsp.territory_level_3 WHERE parent_id IS NULL
       )) AS version,
       (SELECT signature FROM dsp_pipeline.published_territory WHERE (level, id) = (2, '')),
       (SELECT request FROM dsp_pipeline.takedown WHERE (level, id) = (2, '')) AS takedown
FROM dsp_pipeline.pairing
