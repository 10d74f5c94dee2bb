-- The figures of polygons that are not in the registry, and the properties under each. ids, shapes: one
-- for each; geom: an expression of `shape`; figures: a select list on r; touched, under: select_touched.
SELECT plot.id, {figures}, ARRAY(
           SELECT key FROM ({under}) AS under, jsonb_each(features) ORDER BY value DESC, key COLLATE "C"
       ) AS properties
FROM unnest({ids}::text[], {shapes}::text[]) WITH ORDINALITY AS plot (id, shape, place)
CROSS JOIN LATERAL (
    SELECT geom, dsp_pipeline.geodesic_m2(geom) AS area_m2 FROM dsp_pipeline.lonlat_surface({geom}) AS geom OFFSET 0
) AS s
CROSS JOIN LATERAL (
    SELECT nullif(s.area_m2, 0) AS area_m2, jsonb_object_agg(table_name, touched.area_m2) AS covered_m2
    FROM ({touched}) AS touched
) AS r
ORDER BY plot.place
