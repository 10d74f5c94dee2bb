-- What the statistics take from a reference. table.
SELECT id, NULL::text AS parent_id, '' AS level_3, NULL::timestamptz AS created_at, label AS name,
       NULL::float8 AS declared_m2, false AS is_left_out, geom
FROM {table}
