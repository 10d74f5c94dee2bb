-- Some properties as table `screened` holds them. ids; touched: select_touched; has_themes.
SELECT s.id, s.level_3, s.area_m2, covered.areas AS covered_m2, covered.features
FROM dsp_pipeline.surface AS s, LATERAL (
    SELECT jsonb_object_agg(table_name, round(area_m2::numeric, 2)) AS areas,
           jsonb_object_agg(table_name, features) FILTER (WHERE features IS NOT NULL) AS features
    FROM (
        SELECT table_name, area_m2, features FROM ({touched}) AS touched
        UNION ALL
        -- A theme counts with the property's own features, as far as they lie inside it.
        SELECT table_name, (dsp_pipeline.covered_m2(s.geom, s.area_m2, array_agg(geom ORDER BY outline), NULL, 0)).by_any, NULL
        FROM dsp_pipeline.surface
        WHERE {has_themes} AND parent_id = s.id AND table_name <> 'area_of_interest' AND outline IS NOT NULL
        GROUP BY table_name
    ) AS by_table
) AS covered
WHERE s.table_name = 'area_of_interest' AND s.id = ANY ({ids}::text[]) AND s.area_m2 > 0
