-- Each territory's totals, in which NULL is a figure that nobody knows. Its columns depend on the themes.
-- unit: in square metres; is_imported: of the properties; theme_areas, theme_counts: columns for each theme.
DROP VIEW IF EXISTS dsp_statistics.territory;
CREATE VIEW dsp_statistics.territory AS
WITH place AS (
    SELECT right(table_name, 1)::integer AS level, id, name, parent_id, area_m2
    FROM dsp_pipeline.surface
    WHERE table_name IN ('territory_level_1', 'territory_level_2', 'territory_level_3')
    UNION ALL
    SELECT 0, '', 'The country', NULL, CASE WHEN count(area_m2) = count(*) THEN sum(area_m2) END
    FROM dsp_pipeline.surface
    WHERE table_name = 'territory_level_1'
), member AS (
    -- Each level 3 with each territory that it counts for. The country also has the rows that are in none.
    SELECT within.level, within.id, municipality.id AS level_3, municipality.area_m2
    FROM place AS municipality
    LEFT JOIN place AS state ON state.level = 2 AND state.id = municipality.parent_id
    CROSS JOIN LATERAL (
        VALUES (3, municipality.id), (2, municipality.parent_id), (1, state.parent_id), (0, '')
    ) AS within (level, id)
    WHERE municipality.level = 3
), total AS (
    SELECT level, id, t.* FROM dsp_pipeline.level_3_total AS t JOIN member USING (level_3) WHERE level > 0
    UNION ALL
    SELECT 0, '', t.* FROM dsp_pipeline.level_3_total AS t
), of_properties AS (
    -- A territory with no property at all has no row here.
    SELECT level, id, sum(rows) AS rows, coalesce(sum(area_m2), 0) AS summed_m2, coalesce(sum(net_m2), 0) AS net_m2,
           sum(overlapping) AS overlapping, sum(invalid) AS invalid, sum(identical) AS identical,
           sum(mostly_outside) AS mostly_outside, sum(declared_differs) AS declared_differs, sum(left_out) AS left_out
    FROM total
    WHERE table_name = 'area_of_interest'
    GROUP BY level, id
), of_themes AS (
    SELECT level, id, jsonb_object_agg(table_name, to_jsonb(summed)) AS themes
    FROM (
        SELECT level, id, table_name, sum(rows) AS rows, coalesce(sum(area_m2), 0) AS area_m2,
               coalesce(sum(net_m2), 0) AS net_m2
        FROM total
        WHERE table_name <> 'area_of_interest'
        GROUP BY level, id, table_name
    ) AS summed
    GROUP BY level, id
), inside AS (
    SELECT key AS level_3, sum(value::numeric) AS m2, max(rows) AS rows_of_largest
    FROM dsp_pipeline.level_3_total, jsonb_each(inside_m2)
    GROUP BY key
), covered AS (
    -- A town's file has a few properties of other towns, which is no delivery of those. Such strays fill
    -- little of their town, and either lie outside it or are far fewer than a neighbour's that reach into it.
    SELECT level_3
    FROM dsp_pipeline.level_3_total AS t
    JOIN place ON (place.level, place.id) = (3, t.level_3)
    LEFT JOIN inside USING (level_3)
    WHERE table_name = 'area_of_interest' AND (
        {is_imported} AND coalesce((t.inside_m2 ->> level_3)::numeric, 0) < 0.1 * place.area_m2
        AND (mostly_outside = rows OR rows_of_largest >= 20 * (rows + left_out))
    ) IS NOT TRUE
), coverage AS (
    SELECT level, id, count(*) AS municipalities, count(t.level_3) AS with_data,
           sum(member.area_m2) AS bordered_m2, coalesce(sum(inside.m2), 0) AS inside_m2
    FROM member
    LEFT JOIN covered AS t ON t.level_3 = member.level_3
    LEFT JOIN inside ON inside.level_3 = member.level_3
    GROUP BY level, id
)
SELECT level, id, name, parent_id, rows::bigint AS properties,
       round(summed_m2 / {unit}, 3) AS summed_area, round(net_m2 / {unit}, 3) AS net_area,
       overlapping::bigint AS overlapping_properties, round(area_m2::numeric / {unit}, 3) AS territory_area,
       {theme_areas}
       invalid::bigint AS invalid_outlines, identical::bigint AS identical_outlines,
       mostly_outside::bigint AS mostly_outside, declared_differs::bigint AS declared_area_differs,
       left_out::bigint AS properties_left_out,
       round(known.inside_m2 / {unit}, 3) AS inside_area,
       round(100 * known.inside_m2 / area_m2::numeric, 4) AS registered_percent,
       {theme_counts}
       coalesce(municipalities, 0) AS municipalities, coalesce(with_data, 0) AS municipalities_with_data
FROM place
LEFT JOIN of_properties USING (level, id)
LEFT JOIN of_themes USING (level, id)
LEFT JOIN coverage USING (level, id)
-- Land is measured within the municipalities' borders, so those must fill the territory. Where none
-- of its properties were imported, a municipality may still be full of them.
LEFT JOIN LATERAL (
    SELECT least(coverage.inside_m2, area_m2::numeric) AS inside_m2
    WHERE rows IS NOT NULL AND area_m2 > 0 AND bordered_m2 >= 0.99 * area_m2
      AND (with_data = municipalities OR NOT {is_imported})
) AS known ON true
