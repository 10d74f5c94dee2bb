-- The number of staged rows, and of those whose key is empty or repeated. key.
SELECT coalesce(sum(rows), 0) AS rows, coalesce(sum(rows) FILTER (WHERE rows > 1 OR code IS NULL), 0) AS clashing
FROM (SELECT nullif(trim({key}::text), '') AS code, count(*) AS rows FROM staged GROUP BY 1) AS counted
