-- One pass over the chosen rows, in the order of the maps. table; chosen; fault; fields; id; map;
-- batch; geometry; widths: aggregates over the fields; limit: the most ids to list per group.
SELECT "map "::text AS map, "batch " AS batch, "fault " AS fault, "type " AS type,
       count(*) AS rows, sum("parts ") AS parts, count(*) FILTER (WHERE "deep ") AS deep,
       (array_agg("id ") FILTER (WHERE "fault " IS NOT NULL))[:{limit}] AS ids,
       ARRAY[{widths}] AS widths
FROM (
    SELECT {fields}, {map} AS "map ", {batch} AS "batch ", {id}::text AS "id ",
           {fault} AS "fault ",
           CASE WHEN NOT ST_IsEmpty({geometry}) THEN substr(ST_GeometryType({geometry}), 4) END
               AS "type ",
           ST_NumGeometries({geometry}) AS "parts ", ST_Zmflag({geometry}) > 0 AS "deep "
    FROM {table} AS r
    WHERE {chosen}
) AS t
GROUP BY "map ", "batch ", "fault ", "type "
ORDER BY "map "
