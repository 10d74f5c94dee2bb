-- Other files whose rows have staged keys: how many have, and how many of those rows differ.
-- table; key; old, new: the columns of t and of s; files: those of this import.
SELECT t.import_file AS file, count(*) FILTER (WHERE ROW({old})::text <> ROW({new})::text) AS rows,
       count(*) AS shared
FROM {table} AS t
JOIN staged AS s ON s.{key} = t.{key}
WHERE t.import_file <> ALL ({files}::text[])
GROUP BY 1
ORDER BY 2 DESC, 1
