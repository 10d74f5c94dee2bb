-- The features of an export. table; chosen; fault; left_out: ids; fields; shapes; id; map; batch.
SELECT {fields}, ST_Force2D(s.shape) AS the_geom,
       {map} AS exported_row_map, {id} AS exported_row_id, s.part AS exported_row_part, {batch} AS exported_row_batch
FROM {table} AS r, LATERAL {shapes} AS s (shape, part)
WHERE {chosen}
  AND CASE WHEN {id}::text <> ALL ({left_out}::text[]) THEN true ELSE {fault} IS NULL END
