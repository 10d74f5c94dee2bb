-- Which staged rows would move clear of their stored outline, halve or double in size, or lose
-- a value, with examples.
-- stored: the table; losses: for each column, its name if it loses its value; in_degrees;
-- margin: a point or a line leaves its old place with the least correction;
-- stated_ratio: the new value of the column `area` over the old, or NULL;
-- counted: a query for the ids that are counted already.
WITH compared AS (
    SELECT s.id, array_remove(ARRAY[{losses}]::text[], NULL) AS lost,
           CASE WHEN NOT outline.is_redrawn THEN false
                WHEN NOT s.geom && ST_Expand(t.geom, {margin}) THEN true
                -- The exact test can fail on an invalid outline. Their boxes do meet.
                WHEN NOT (ST_IsValid(s.geom, 0) AND ST_IsValid(t.geom, 0)) THEN false
                ELSE NOT ST_DWithin(s.geom, t.geom, {margin})
           END AS is_moved,
           -- Two outlines in one place are distorted alike, so planar areas give their ratio.
           CASE WHEN outline.is_redrawn
                THEN round((ST_Area(s.geom) / nullif(ST_Area(t.geom), 0))::numeric, 4)
           END AS area_ratio,
           -- Only a line has a length.
           CASE WHEN outline.is_redrawn
                THEN round((ST_Length(s.geom) / nullif(ST_Length(t.geom), 0))::numeric, 4)
           END AS length_ratio,
           {stated_ratio} AS stated_ratio,
           Box2D(s.geom) AS new_box, Box2D(t.geom) AS old_box
    FROM staged AS s
    -- LIMIT keeps this an index look-up, so the cost does not grow with the table.
    JOIN LATERAL (SELECT * FROM {stored} AS stored WHERE id = s.id LIMIT 1) AS t ON true
    CROSS JOIN LATERAL (
        SELECT coalesce(s.geom::bytea <> t.geom::bytea AND ST_SRID(s.geom) = ST_SRID(t.geom)
                        AND NOT ST_IsEmpty(t.geom), false)
        OFFSET 0
    ) AS outline (is_redrawn)
    OFFSET 0
), drastic AS (
    SELECT *
    FROM compared, LATERAL (
        SELECT CASE WHEN area_ratio <= 0.5 OR area_ratio >= 2 THEN 'area'
                    WHEN length_ratio <= 0.5 OR length_ratio >= 2 THEN 'length'
                    WHEN stated_ratio <= 0.5 OR stated_ratio >= 2 THEN 'stated area'
               END
    ) AS size (resized)
    WHERE (is_moved OR resized IS NOT NULL OR lost <> ARRAY[]::text[])
      AND NOT EXISTS (SELECT FROM ({counted}) AS counted (id) WHERE counted.id = compared.id)
)
SELECT id, lost, is_moved, resized, (SELECT array_agg(id) FROM drastic) AS ids,
       CASE resized WHEN 'area' THEN area_ratio WHEN 'length' THEN length_ratio ELSE stated_ratio
       END AS ratio,
       CASE WHEN is_moved AND {in_degrees} THEN
           ST_Distance(ST_Centroid(new_box)::geography, ST_Centroid(old_box)::geography, false)
       END AS metres
FROM drastic
ORDER BY id
LIMIT 3
