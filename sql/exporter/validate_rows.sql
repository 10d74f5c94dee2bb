-- One pass over the chosen rows, in the order of the maps. table; chosen; fault; fields; id; map;
-- batch; geometry; widths: aggregates over the fields; limit: the most ids to list per group.
SELECT exported_row_map::text AS map, exported_row_batch AS batch, exported_row_fault AS fault, exported_row_type AS type,
       count(*) AS rows, sum(exported_row_parts) AS parts, count(*) FILTER (WHERE exported_row_deep) AS deep,
       (array_agg(exported_row_id) FILTER (WHERE exported_row_fault IS NOT NULL))[:{limit}] AS ids,
       ARRAY[{widths}] AS widths
FROM (
    SELECT {fields}, {map} AS exported_row_map, {batch} AS exported_row_batch, {id}::text AS exported_row_id,
           {fault} AS exported_row_fault,
           CASE WHEN NOT ST_IsEmpty({geometry}) THEN substr(ST_GeometryType({geometry}), 4) END
               AS exported_row_type,
           ST_NumGeometries({geometry}) AS exported_row_parts, ST_Zmflag({geometry}) > 0 AS exported_row_deep
    FROM {table} AS r
    WHERE {chosen}
) AS t
GROUP BY exported_row_map, exported_row_batch, exported_row_fault, exported_row_type
ORDER BY exported_row_map
