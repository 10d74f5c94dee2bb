-- Gives misplaced properties their level 3, and journals each. misplaced: the query; awaits.
WITH moved AS (
    UPDATE dsp.area_of_interest AS a SET territory_level_3_id = m.located
    FROM ({misplaced}
    ) AS m
    WHERE a.id = m.id
    RETURNING m.*, dsp_pipeline.area_m2_or_null(a.geom) AS area
), withdrawn AS (
    DELETE FROM dsp_pipeline.finding
    WHERE table_name = 'area_of_interest' AND reason = 'no_parent'
      AND row_id IN (SELECT id FROM moved)
), noted AS (
    INSERT INTO dsp_pipeline.finding (table_name, row_id, step, rejected, reason, detail)
    SELECT 'area_of_interest', id, 'load', false, 'no_parent', 'it is in no download file'
    FROM moved
    WHERE located IS NULL
)
INSERT INTO dsp_pipeline.journal (
    table_name, row_id, kind, changed_columns, parent_before, parent_after,
    area_before_m2, area_after_m2, awaits
)
SELECT 'area_of_interest', id, 'update', ARRAY['territory_level_3_id'], stored, located,
       area, area, {awaits}
FROM moved
