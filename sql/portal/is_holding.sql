-- Whether a territory is one of some, is the state of one, or has change files that hold some properties.
-- levels, ids: one entry per territory; properties: ids.
(level, id) IN (
    SELECT * FROM unnest({levels}::int[], {ids}::text[])
    UNION
    SELECT 2, parent_id FROM dsp.territory_level_3 WHERE (3, id) IN (SELECT * FROM unnest({levels}::int[], {ids}::text[]))
    UNION
    SELECT 2, state FROM dsp_pipeline.changed_property WHERE id = ANY ({properties}::text[])
)
