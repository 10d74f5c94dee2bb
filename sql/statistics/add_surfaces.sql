-- table_name; surfaces; stages: those that are then due.
WITH added AS (
    INSERT INTO dsp_pipeline.surface (
        table_name, id, digest, parent_id, level_3, created_at, name, is_invalid,
        declared_area_differs, area_m2, geom, is_left_out, outline, ranked_id
    )
    SELECT {table_name}, * FROM ({surfaces}) AS surfaces
    RETURNING id
)
INSERT INTO dsp_pipeline.statistics_due SELECT stage, {table_name}, id FROM added, unnest({stages}::text[]) AS stage
