-- What the statistics take from a level. table; parent: its column, or NULL; border: likewise.
SELECT id, {parent}::text AS parent_id, '' AS level_3, NULL::timestamptz AS created_at, name::text,
       NULL::float8 AS declared_m2, false AS is_left_out, {border}::geometry AS geom
FROM {table}
