-- Those of some properties whose results differ from a fresh screening. ids; fresh: select_screened.
WITH compared AS (
    SELECT id, fresh.level_3 IS DISTINCT FROM stored.level_3 AS is_misplaced, fresh.area_m2,
           jsonb_build_object('', jsonb_build_object('', fresh.area_m2) || coalesce(fresh.covered_m2, '{{}}'))
               || coalesce(fresh.features, '{{}}') AS theirs,
           jsonb_build_object('', jsonb_build_object('', stored.area_m2) || coalesce(stored.covered_m2, '{{}}'))
               || coalesce(stored.features, '{{}}') AS ours
    FROM ({fresh}) AS fresh
    FULL JOIN (SELECT * FROM dsp_pipeline.screened WHERE id = ANY ({ids}::text[])) AS stored USING (id)
)
SELECT id FROM compared
WHERE is_misplaced OR theirs <> ours AND EXISTS (
    SELECT
    FROM (SELECT its.key, area.key, area.value FROM jsonb_each(theirs) AS its, jsonb_each_text(its.value) AS area)
        AS a (table_name, feature, m2)
    FULL JOIN (SELECT its.key, area.key, area.value FROM jsonb_each(ours) AS its, jsonb_each_text(its.value) AS area)
        AS b (table_name, feature, m2) USING (table_name, feature)
    -- An overlay's last digits depend on the version of GEOS.
    WHERE coalesce(abs(a.m2::float8 - b.m2::float8) > 0.5 + 1e-6 * area_m2, true)
)
