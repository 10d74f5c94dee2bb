-- For each state, a number that changes with any record that documents are made from. A row gets a new
-- xmin whenever it is written. documents: the names of the outputs that are documents themselves.
WITH record (level, id, version) AS (
    SELECT level, territory_id, key || xmin FROM dsp_pipeline.ledger WHERE output <> ALL ({documents}::text[])
    UNION ALL
    SELECT level, id, xmin::text FROM dsp_pipeline.catalogue_territory
), territory (level, id, state, name) AS (
    SELECT 2, '', '', ''
    UNION ALL
    SELECT 2, id::text, id::text, name FROM dsp.territory_level_2
    UNION ALL
    SELECT 3, id, parent_id, name FROM dsp.territory_level_3
)
SELECT coalesce(state, ''), sum(hashtextextended(concat_ws(' ', level, id, name, version), 0))::text
FROM territory FULL JOIN record USING (level, id)
GROUP BY 1
ORDER BY 1
