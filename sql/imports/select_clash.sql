-- A value that keeps a column from being the key, if there is one, with the number of all rows and of
-- those whose value is empty or repeated. table; key.
WITH counted AS (SELECT nullif(trim({key}::text), '') AS id, count(*) AS rows FROM {table} GROUP BY 1)
SELECT id, rows, sum(rows) OVER () AS clashing, (SELECT sum(rows) FROM counted) AS total
FROM counted
WHERE rows > 1 OR id IS NULL
ORDER BY id
LIMIT 1
