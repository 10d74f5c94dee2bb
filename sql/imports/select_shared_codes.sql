-- How many codes each staged file shares with each stored one. table; column: that of the codes.
SELECT s.import_file AS staged, t.import_file AS stored, count(*) AS codes
FROM (SELECT DISTINCT import_file, {column} FROM staged) AS s
JOIN (
    SELECT DISTINCT import_file, {column} FROM {table} WHERE {column} IN (SELECT {column} FROM staged)
) AS t USING ({column})
GROUP BY 1, 2
