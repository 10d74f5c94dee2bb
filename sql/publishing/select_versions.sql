-- For each state, a number that changes with any record that documents are made from. A row gets a new
-- xmin whenever it is written. outputs: the names of those that are made from rows.
WITH record (level, id, version, is_download) AS (
    SELECT level, territory_id, key || xmin, output = 'downloads'
    FROM dsp_pipeline.ledger WHERE output = ANY ({outputs}::text[])
    UNION ALL
    SELECT level, id, xmin::text, false FROM dsp_pipeline.catalogue_territory
), territory (level, id, state, name, is_present) AS (
    SELECT 2, '', '', '', true
    UNION ALL
    SELECT 2, id::text, id::text, name, true FROM dsp.territory_level_2
    UNION ALL
    SELECT 3, id, parent_id, name, true FROM dsp.territory_level_3
)
SELECT coalesce(state, ''), sum(hashtextextended(concat_ws(' ', level, id, name, version), 0))::text
FROM territory FULL JOIN record USING (level, id)
-- The manifest lists the downloads of a territory that is gone, until the cleanup has deleted them.
WHERE is_present OR is_download
GROUP BY 1
ORDER BY 1
