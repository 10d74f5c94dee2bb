-- A theme's area per property: the plain sum of its features, overlaps counted twice.
-- table; name; area: the function; unit: in square metres; among.
-- The sum is numeric so that it does not depend on the order of the rows.
SELECT area_of_interest_id::text, {name}::text, sum({area}(geom)::numeric) / {unit}::numeric
FROM {table}
WHERE area_of_interest_id {among}
GROUP BY area_of_interest_id
