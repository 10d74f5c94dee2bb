-- As JSON: by key, the digest of each row of a theme, and whether it has a geometry.
-- table; key, digest, geometry, within: expressions over t.
SELECT coalesce(sum(digest), 0) AS digest,
       json_object_agg(key, json_build_array(digest, is_drawn))::text AS rows
FROM (
    SELECT {key}::text AS key, {digest} AS digest, {geometry} IS NOT NULL AS is_drawn
    FROM {table} AS t WHERE {within}
    OFFSET 0
) AS digested
