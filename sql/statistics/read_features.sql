-- What the statistics take from a layer: the features of the properties that count.
-- table; created: the date that ranks a feature.
SELECT f.id, p.id AS parent_id, p.level_3, {created} AS created_at, NULL::text AS name,
       NULL::float8 AS declared_m2, false AS is_left_out, f.geom
FROM {table} AS f
JOIN LATERAL (
    SELECT id, level_3 FROM dsp_pipeline.surface
    WHERE table_name = 'area_of_interest' AND id = f.area_of_interest_id AND NOT is_left_out
    LIMIT 1
) AS p ON true
