-- Schema dsp_statistics, which docs/statistics.md describes. unit: in square metres; min_overlap;
-- themes: VALUES of table name, theme name and unit. The view `territory` has a file of its own.
CREATE OR REPLACE VIEW dsp_statistics.property AS
SELECT n.id, nullif(n.level_3, '') AS territory_level_3_id, round(n.area_m2 / {unit}, 3) AS area,
       round(net_m2 / {unit}, 3) AS net_area, round(overlap_m2 / {unit}, 3) AS overlap_area,
       round(outside_m2 / {unit}, 3) AS outside_area, listed_overlaps, n.is_invalid, is_identical,
       outside_m2 > n.area_m2 / 2 AS is_mostly_outside, n.declared_area_differs, s.geom
FROM dsp_pipeline.net_area AS n
JOIN dsp_pipeline.surface AS s USING (table_name, id)
WHERE table_name = 'area_of_interest' AND NOT n.is_left_out;

CREATE OR REPLACE VIEW dsp_statistics.property_theme AS
SELECT property_id, nullif(level_3, '') AS territory_level_3_id, theme,
       round(sum(area_m2) / unit, 3) AS summed_area, round(sum(net_m2) / unit, 3) AS net_area
FROM dsp_pipeline.net_area
JOIN ({themes}) AS themes (table_name, theme, unit) USING (table_name)
GROUP BY property_id, level_3, theme, unit;

CREATE OR REPLACE VIEW dsp_statistics.overlap AS
SELECT first_id || ' ' || second_id AS id, first_id, second_id, round(o.area_m2::numeric / {unit}, 3) AS area,
       round(least(1, o.area_m2 / nullif(a.area_m2, 0))::numeric, 4) AS first_share,
       round(least(1, o.area_m2 / nullif(b.area_m2, 0))::numeric, 4) AS second_share,
       nullif(a.level_3, '') AS first_level_3_id, nullif(b.level_3, '') AS second_level_3_id,
       coalesce(o.geom, b.geom) AS geom
FROM dsp_pipeline.overlap AS o
JOIN dsp_pipeline.surface AS a ON a.table_name = o.table_name AND a.id = first_id
JOIN dsp_pipeline.surface AS b ON b.table_name = o.table_name AND b.id = second_id
WHERE o.table_name = 'area_of_interest' AND o.area_m2 >= {min_overlap};

CREATE OR REPLACE VIEW dsp_statistics.status AS
SELECT computed_at, waiting AS rows_waiting, computed_at IS NOT NULL AND waiting = 0 AS is_current,
       (SELECT count(*) FROM dsp_pipeline.finding WHERE step = 'statistics') AS rows_not_overlaid
FROM dsp_pipeline.statistics_state, LATERAL (
    SELECT count(*) FROM (
        SELECT DISTINCT table_name, row_id FROM dsp_pipeline.statistics_due WHERE stage <> 'check'
    ) AS due
) AS counted (waiting)
