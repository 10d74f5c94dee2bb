-- Replaces the pieces of some features, and makes due the properties under those that differ.
-- table_name; ids; fresh: select_pieces.
WITH fresh AS MATERIALIZED ({fresh}), removed AS (
    DELETE FROM dsp_pipeline.piece
    WHERE table_name = {table_name} AND id = ANY ({ids}::text[]) AND (id, digest) NOT IN (SELECT id, digest FROM fresh)
    RETURNING geom
), added AS (
    INSERT INTO dsp_pipeline.piece TABLE fresh ON CONFLICT DO NOTHING RETURNING geom
)
INSERT INTO dsp_pipeline.statistics_due
SELECT DISTINCT 'screen', 'area_of_interest', property.id
FROM (TABLE removed UNION ALL TABLE added) AS changed, LATERAL (
    SELECT id FROM dsp_pipeline.surface WHERE table_name = 'area_of_interest' AND geom && changed.geom OFFSET 0
) AS property
-- Before any property is screened, all are due already.
WHERE EXISTS (SELECT FROM dsp_pipeline.screened)
