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
SELECT first_id || ' ' || second_id AS id, first_id, second_id, round(area_m2::numeric / {unit}, 3) AS area,
       round(least(1, area_m2 / first_m2)::numeric, 4) AS first_share,
       round(least(1, area_m2 / second_m2)::numeric, 4) AS second_share,
       nullif(first_level_3, '') AS first_level_3_id, nullif(second_level_3, '') AS second_level_3_id,
       geom::geometry(MultiPolygon, 4326)
FROM (
    SELECT a.id, b.id, a.level_3, b.level_3, a.area_m2, b.area_m2, n.area_m2,
           CASE WHEN n.geom IS NOT NULL THEN n.geom
                WHEN n.covers_other THEN b.geom
                WHEN n.is_covered THEN a.geom
                ELSE ST_Multi(ST_CollectionExtract(ST_Intersection(a.geom, b.geom), 3))
           END
    FROM dsp_pipeline.neighbour AS n
    JOIN dsp_pipeline.surface AS a ON (a.table_name, a.outline) = (n.table_name, n.outline)
    JOIN dsp_pipeline.surface AS b ON (b.table_name, b.outline) = (n.table_name, n.other)
    WHERE n.table_name = 'area_of_interest' AND (a.created_at, a.ranked_id) < (b.created_at, b.ranked_id)
    UNION ALL
    SELECT a.id, b.id, a.level_3, b.level_3, a.area_m2, b.area_m2, b.area_m2, b.geom
    FROM dsp_pipeline.surface AS a JOIN dsp_pipeline.surface AS b USING (table_name, outline)
    WHERE table_name = 'area_of_interest' AND (a.created_at, a.ranked_id) < (b.created_at, b.ranked_id)
) AS pairs (first_id, second_id, first_level_3, second_level_3, first_m2, second_m2, area_m2, geom)
WHERE area_m2 >= {min_overlap};

CREATE OR REPLACE VIEW dsp_statistics.status AS
SELECT computed_at, waiting AS rows_waiting, computed_at IS NOT NULL AND waiting = 0 AS is_current,
       (SELECT count(*) FROM dsp_pipeline.finding WHERE step = 'statistics') AS rows_not_overlaid
FROM dsp_pipeline.statistics_state, LATERAL (
    SELECT count(*) FROM (
        SELECT DISTINCT table_name, row_id FROM dsp_pipeline.statistics_due WHERE stage <> 'check'
    ) AS due
) AS counted (waiting)
