-- The fingerprints of some municipalities. ids; pages: the name of each one's page.
SELECT page, fingerprints
FROM dsp_pipeline.catalogue_territory
JOIN unnest({ids}::text[], {pages}::text[]) AS mapped (id, page) USING (id)
WHERE level = 3
