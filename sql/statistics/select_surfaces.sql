-- Some rows as table `surface` holds them. rows; ids; digest; has_figures;
-- surface: an expression of geom.
SELECT id, digest, parent_id, level_3, coalesce(created_at, 'infinity') AS created_at, name,
       is_invalid, abs(declared_m2 - area_m2) > 0.05 * area_m2 AS declared_area_differs,
       area_m2, geom, is_left_out,
       CASE WHEN {has_figures} AND area_m2 > 0 THEN encode(substr(sha256(geom::bytea), 1, 16), 'hex')::uuid END AS outline,
       -- The zeros make the id 9 rank before 10.
       CASE WHEN id ~ '^[0-9]+$' AND length(id) <= 40 THEN lpad(id, 41, '0') || ' ' || id ELSE id END COLLATE "C"
           AS ranked_id
FROM (
    SELECT *, ST_Area(geom::geography) AS area_m2
    FROM (
        SELECT id::text, {digest} AS digest, parent_id, level_3, created_at, name, declared_m2, is_left_out,
               coalesce(NOT ST_IsValid(geom, 0), false) AS is_invalid, {surface} AS geom
        FROM ({rows}) AS r
        WHERE id = ANY ({ids}::text[])
        -- Each OFFSET keeps the planner from doing the work again for each use of its result.
        OFFSET 0
    ) AS repaired
    OFFSET 0
) AS measured
