-- As table `screening_total` holds them. among: a condition on territory_level_3_id;
-- results: rows of a name, whether the property touches or meets it, and an area.
SELECT coalesce(territory_level_3_id, '') AS level_3, result.name, count(*) FILTER (WHERE result.is_met) AS properties,
       count(*) FILTER (WHERE result.is_met IS NULL) AS unknown, sum(result.area::numeric) AS summed_area
FROM dsp_statistics.screening AS t, LATERAL (VALUES {results}) AS result (name, is_met, area)
WHERE {among}
GROUP BY 1, 2
