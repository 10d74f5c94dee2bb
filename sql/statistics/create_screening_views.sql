-- The views that docs/screening.md describes. figures: a select list on r; rules: a select list on p and
-- figures, each after a comma; references: names and tables; area, share: those of feature.m2.
CREATE VIEW dsp_statistics.screening AS
SELECT p.id::text, p.territory_level_3_id::text, figures.* {rules}, s.geom
FROM dsp.area_of_interest AS p
LEFT JOIN dsp_pipeline.screened AS r ON r.id = p.id
LEFT JOIN dsp_pipeline.surface AS s ON s.table_name = 'area_of_interest' AND s.id = p.id
CROSS JOIN LATERAL (SELECT {figures}) AS figures;

CREATE VIEW dsp_statistics.touched_feature AS
SELECT r.id AS property_id, named.reference, feature.id AS feature_id, s.name AS label,
       {area} AS area, {share} AS share
FROM dsp_pipeline.screened AS r
CROSS JOIN ({references}) AS named (reference, table_name)
CROSS JOIN LATERAL (SELECT key, value::numeric FROM jsonb_each(r.features -> named.table_name)) AS feature (id, m2)
LEFT JOIN dsp_pipeline.surface AS s ON s.table_name = named.table_name AND s.id = feature.id;

CREATE VIEW dsp_statistics.screening_total AS
SELECT place.level, place.id, total.name, sum(total.properties)::bigint AS properties,
       sum(total.unknown)::bigint AS unknown, sum(total.summed_area) AS summed_area
FROM dsp_pipeline.screening_total AS total
LEFT JOIN dsp_pipeline.surface AS municipality ON municipality.table_name = 'territory_level_3' AND municipality.id = total.level_3
LEFT JOIN dsp_pipeline.surface AS state ON state.table_name = 'territory_level_2' AND state.id = municipality.parent_id
CROSS JOIN LATERAL (VALUES (0, ''), (1, state.parent_id), (2, state.id), (3, municipality.id)) AS place (level, id)
WHERE place.id IS NOT NULL
GROUP BY place.level, place.id, total.name
