-- The day that each territory's data is from. A state and the country have that of their oldest
-- delivery, and none if a municipality with properties has none. Parameters: none.
WITH municipality AS (
    SELECT t.id::text, t.parent_id::text AS state, latest.as_of
    FROM dsp.territory_level_3 AS t
    LEFT JOIN LATERAL (
        SELECT as_of FROM dsp_pipeline.data_date WHERE level_3 = t.id ORDER BY imported_at DESC LIMIT 1
    ) AS latest ON true
    WHERE EXISTS (SELECT FROM dsp_pipeline.data_date)
      AND EXISTS (SELECT FROM dsp.area_of_interest WHERE territory_level_3_id = t.id)
)
SELECT CASE grouping(state, id) WHEN 0 THEN 3 WHEN 1 THEN 2 ELSE 0 END AS level,
       CASE grouping(state, id) WHEN 0 THEN id ELSE coalesce(state, '') END AS id,
       min(as_of)::text AS as_of
FROM municipality
GROUP BY ROLLUP (state, id)
HAVING bool_and(as_of IS NOT NULL)
ORDER BY 1, 2
