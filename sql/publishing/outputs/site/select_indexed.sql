-- The fingerprints of some municipalities. ids; pages: the name of each one's page.
-- One that awaits a takedown is left out, since its record may be from before the withdrawal.
SELECT page, fingerprints
FROM dsp_pipeline.catalogue_territory
JOIN unnest({ids}::text[], {pages}::text[]) AS mapped (id, page) USING (id)
WHERE level = 3 AND (level, id) NOT IN (SELECT level, id FROM dsp_pipeline.takedown)
