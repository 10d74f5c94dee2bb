-- A join that gives each feature its property's level 3. link: the feature's column.
JOIN (SELECT id, territory_level_3_id::text FROM dsp.area_of_interest)
    AS property (dsp_pipeline_id, dsp_pipeline_level_3) ON dsp_pipeline_id = {link}::text
