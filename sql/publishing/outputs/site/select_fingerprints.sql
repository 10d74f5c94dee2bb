-- The fingerprints that a municipality's last export has saved. id.
SELECT unnest(fingerprints) FROM dsp_pipeline.catalogue_territory WHERE level = 3 AND id = {id}
