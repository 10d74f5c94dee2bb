-- Those of some rows whose surface, overlaps or figures differ from a fresh computation.
-- table_name; ids; surfaces, figures: the fresh ones; has_figures; stored: the overlaps of f.
SELECT id
FROM ({surfaces}) AS fresh
FULL JOIN (
    SELECT * FROM dsp_pipeline.surface WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
) AS s USING (id)
WHERE (fresh.digest, fresh.parent_id, fresh.level_3, fresh.created_at, fresh.name, fresh.is_invalid,
       fresh.declared_area_differs, fresh.is_left_out, fresh.outline, fresh.ranked_id, fresh.geom::bytea)
      IS DISTINCT FROM
      (s.digest, s.parent_id, s.level_3, s.created_at, s.name, s.is_invalid, s.declared_area_differs,
       s.is_left_out, s.outline, s.ranked_id, s.geom::bytea)
   OR abs(fresh.area_m2 - s.area_m2) > 0.01
UNION
SELECT id
FROM ({figures}) AS fresh
FULL JOIN (
    SELECT * FROM dsp_pipeline.net_area WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
) AS n USING (id)
WHERE {has_figures} AND (
    (fresh.property_id, fresh.level_3, fresh.listed_overlaps, fresh.is_invalid, fresh.is_identical,
     fresh.declared_area_differs, fresh.is_left_out)
    IS DISTINCT FROM
    (n.property_id, n.level_3, n.listed_overlaps, n.is_invalid, n.is_identical, n.declared_area_differs,
     n.is_left_out)
    -- An overlay's last digits depend on the version of GEOS.
    OR EXISTS (
        SELECT FROM unnest(
            ARRAY[fresh.area_m2, fresh.net_m2, fresh.overlap_m2, fresh.outside_m2, fresh.shared_m2],
            ARRAY[n.area_m2, n.net_m2, n.overlap_m2, n.outside_m2, (
                SELECT coalesce(sum(stored.area_m2), 0)::numeric
                FROM dsp_pipeline.surface AS f, LATERAL ({stored}) AS stored
                WHERE f.table_name = {table_name} AND f.id = n.id
            )]
        ) AS pair (theirs, ours)
        WHERE coalesce(abs(theirs - ours) > 0.5 + 1e-6 * fresh.area_m2, theirs IS DISTINCT FROM ours)
    )
    OR EXISTS (
        SELECT FROM jsonb_each(fresh.inside_m2) AS theirs FULL JOIN jsonb_each(n.inside_m2) AS ours USING (key)
        WHERE abs(coalesce(theirs.value::numeric, 0) - coalesce(ours.value::numeric, 0)) > 0.5 + 1e-6 * fresh.area_m2
    )
)
