-- The level 3 territories in which rows would change drastically, with the earlier such changes.
-- Those in which only a few properties are concerned are left out, however many features they have.
-- table; property: its column that names the property; ids: the new ones;
-- counted: a query for the earlier ones; few.
SELECT p.territory_level_3_id AS level_3,
       count(*) FILTER (WHERE is_new) AS rows, count(*) FILTER (WHERE NOT is_new) AS earlier
FROM (
    SELECT unnest({ids}::text[]), true
    UNION ALL
    SELECT id, false FROM ({counted}) AS counted (id)
) AS drastic (id, is_new)
-- LIMIT keeps these index look-ups, so the cost does not grow with the tables.
JOIN LATERAL (SELECT {property} FROM {table} WHERE id = drastic.id LIMIT 1) AS t (property) ON true
JOIN LATERAL (
    SELECT territory_level_3_id FROM dsp.area_of_interest WHERE id = t.property LIMIT 1
) AS p ON p.territory_level_3_id IS NOT NULL
GROUP BY 1
HAVING bool_or(is_new) AND count(DISTINCT t.property) > {few}
ORDER BY 2 DESC, 1
