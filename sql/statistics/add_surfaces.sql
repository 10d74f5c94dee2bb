-- table_name; surfaces; stages: those that are then due.
WITH added AS (
    INSERT INTO dsp_pipeline.surface (
        table_name, id, digest, parent_id, level_3, created_at, name, is_invalid,
        declared_area_differs, area_m2, geom, is_left_out, outline, ranked_id
    )
    SELECT {table_name}, * FROM ({surfaces}) AS surfaces
    RETURNING id, outline, parent_id
)
INSERT INTO dsp_pipeline.statistics_due
SELECT stage, {table_name}, id FROM added, unnest({stages}::text[]) AS stage
UNION ALL
-- A feature changes its theme's share of its property.
SELECT 'screen', 'area_of_interest', parent_id FROM added
WHERE {table_name} <> 'area_of_interest' AND outline IS NOT NULL
  AND EXISTS (SELECT FROM dsp_pipeline.screened WHERE id = parent_id OFFSET 0)
