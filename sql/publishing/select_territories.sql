-- Every level 2 and 3 territory. xmin changes with any write to the row, by us, a Java job or
-- an operator, so it serves as the flag's version.
SELECT level, id, name, state, flagged, version, signature, request AS takedown
FROM (
    SELECT 2 AS level, id::text, name, id::text AS state,
           requires_s3_file_regeneration AS flagged, xmin::text AS version
    FROM dsp.territory_level_2
    UNION ALL
    SELECT 3, id, name, parent_id, requires_s3_file_regeneration, xmin::text
    FROM dsp.territory_level_3
) AS territory
LEFT JOIN dsp_pipeline.published_territory USING (level, id)
LEFT JOIN dsp_pipeline.takedown USING (level, id)
ORDER BY level, id
