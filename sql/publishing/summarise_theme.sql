-- What a theme holds in each of some level 3 territories. The digest tells whether a published
-- file is still right without writing it again.
-- table; join; territory, geometry, digest, date, is_among: expressions.
SELECT coalesce({territory}, '') AS territory, count(*) AS rows, count({geometry}) AS drawn_rows,
       sum({digest}) AS digest,
       CASE WHEN ST_Extent({geometry}) IS NOT NULL THEN ARRAY[
           ST_XMin(ST_Extent({geometry})), ST_YMin(ST_Extent({geometry})),
           ST_XMax(ST_Extent({geometry})), ST_YMax(ST_Extent({geometry}))
       ] END AS extent,
       max({date}) FILTER (WHERE {date} BETWEEN '0001-01-02' AND now()) AS data_date
FROM {table} AS t
{join}
WHERE {is_among}
GROUP BY 1
