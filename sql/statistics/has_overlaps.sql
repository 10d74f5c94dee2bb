-- Whether a table's rows may have overlaps, or tiles that depend on them. table_name.
SELECT EXISTS (SELECT FROM dsp_pipeline.overlap WHERE table_name = {table_name})
    OR EXISTS (SELECT FROM dsp_pipeline.tile WHERE {table_name} = 'territory_level_3')
