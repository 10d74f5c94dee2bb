-- Properties in, or touching the box of, some level 3 territories. ids; srid: the properties'.
SELECT id FROM dsp.area_of_interest WHERE territory_level_3_id = ANY ({ids}::text[])
UNION
SELECT a.id
FROM dsp.territory_level_3 AS t
JOIN dsp.area_of_interest AS a ON a.geom && ST_Transform(t.geom, {srid})
WHERE t.id = ANY ({ids}::text[])
