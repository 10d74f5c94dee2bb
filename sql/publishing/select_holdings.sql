-- What each state's municipalities have of each theme. The rows in no municipality are in no state.
-- themes: the codes of those to show.
SELECT coalesce(parent_id::text, '') AS state, theme, sum(rows)::bigint, max(data_date)::text, crs,
       CASE WHEN count(extent) > 0 THEN ARRAY[min(extent[1]), min(extent[2]), max(extent[3]), max(extent[4])] END
FROM dsp_pipeline.catalogue_territory AS exported
LEFT JOIN dsp.territory_level_3 AS t ON (level, exported.id) = (3, t.id)
CROSS JOIN jsonb_to_recordset(holdings) AS held (theme text, rows bigint, data_date date, crs text, extent float8[])
WHERE theme = ANY ({themes}::text[]) AND (t.id IS NOT NULL OR exported.id = '')
GROUP BY 1, theme, crs, extent[1] < 0
ORDER BY 1, theme, crs, extent[1] < 0
