-- The states that have flagged territories. Parameters: none.
SELECT s.id AS state, s.name, s.requires_s3_file_regeneration AS level_2, count(m.id) AS level_3
FROM dsp.territory_level_2 AS s
FULL JOIN (SELECT * FROM dsp.territory_level_3 WHERE requires_s3_file_regeneration) AS m
       ON m.parent_id = s.id
WHERE s.requires_s3_file_regeneration OR m.id IS NOT NULL
GROUP BY 1, 2, 3
ORDER BY 1
