-- How many codes each staged file shares with each stored one. table; code: an expression of a row.
WITH arriving AS (SELECT DISTINCT import_file, {code} AS code FROM staged)
SELECT s.import_file AS staged, t.import_file AS stored, count(*) AS codes
FROM arriving AS s
JOIN (
    SELECT DISTINCT import_file, {code} AS code FROM {table} WHERE {code} IN (SELECT code FROM arriving)
) AS t USING (code)
GROUP BY 1, 2
