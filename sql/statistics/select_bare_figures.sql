-- For rows on which an overlay has failed: all that is known without one. table_name; ids.
SELECT table_name, id, parent_id, level_3, round(area_m2::numeric, 4), NULL::numeric, NULL::numeric, NULL::numeric, 0,
       is_invalid, false, declared_area_differs, 0, is_left_out, NULL::jsonb
FROM dsp_pipeline.surface
WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
