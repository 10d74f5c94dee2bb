-- How many codes each arrival shares with each delivery, how many of those lie somewhere else, and how
-- many each has. table; code: an expression of a row; arrivals, deliveries: JSON with each origin's owner.
WITH arriving AS (
    SELECT {arrivals}::jsonb -> import_file AS arrival, {code} AS code,
           min(ST_SRID(geom)) AS srid, ST_Extent(geom) AS box
    FROM staged
    GROUP BY 1, 2
), stored AS (
    SELECT {deliveries}::jsonb -> import_file AS delivery, {code} AS code,
           min(ST_SRID(geom)) AS srid, ST_Extent(geom) AS box
    FROM {table}
    WHERE {deliveries}::jsonb -> import_file IN (
        SELECT {deliveries}::jsonb -> import_file FROM {table} WHERE {code} IN (SELECT code FROM arriving)
    )
    GROUP BY 1, 2
), pair AS (
    SELECT arrival, delivery, count(*) AS shared,
           count(*) FILTER (WHERE a.srid = s.srid AND NOT a.box && s.box) AS elsewhere
    FROM arriving AS a JOIN stored AS s USING (code)
    GROUP BY 1, 2
)
SELECT arrival, delivery, shared, elsewhere, own, theirs
FROM pair
JOIN (SELECT arrival, count(code) AS own FROM arriving GROUP BY 1) AS a USING (arrival)
JOIN (SELECT delivery, count(code) AS theirs FROM stored GROUP BY 1) AS s USING (delivery)
ORDER BY shared DESC, delivery
