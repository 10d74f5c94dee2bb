-- A table's rejects and suspects. table_name.
SELECT count(*) FILTER (WHERE rejected) AS rejects,
       count(*) FILTER (WHERE NOT rejected) AS suspects,
       mode() WITHIN GROUP (ORDER BY reason) FILTER (WHERE rejected) AS commonest
FROM dsp_pipeline.finding
WHERE table_name = {table_name}
