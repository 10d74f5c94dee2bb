-- The properties whose figures depend on some level 3 borders, as those were and as they are. ids.
SELECT id FROM dsp_pipeline.net_area
WHERE table_name = 'area_of_interest' AND (level_3 = ANY ({ids}::text[]) OR inside_m2 ?| {ids}::text[])
UNION
SELECT property.id
FROM dsp_pipeline.surface AS border
JOIN dsp_pipeline.surface AS property ON property.table_name = 'area_of_interest' AND property.geom && border.geom
WHERE border.table_name = 'territory_level_3' AND border.id = ANY ({ids}::text[])
