-- The level 3 that the property `parent` is in, or was last in. Parameters: none.
coalesce(
    (SELECT territory_level_3_id FROM dsp.area_of_interest AS a WHERE a.id = parent),
    (SELECT parent_before FROM dsp_pipeline.journal AS j
     WHERE (j.table_name, j.row_id) = ('area_of_interest', parent) ORDER BY j.seq DESC LIMIT 1)
)
