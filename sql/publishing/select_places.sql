-- The territories of one level that the site knows. table; level; condition.
SELECT t.id::text, t.name, outline, box, changes, changed_on, holdings
FROM {table} AS t
LEFT JOIN dsp_pipeline.catalogue_territory AS exported ON (exported.level, exported.id) = ({level}, t.id)
WHERE ({level} = 2 OR exported.id IS NOT NULL) AND {condition}
ORDER BY t.id COLLATE "C"
