-- A delivery's stored rows, how many of them the source no longer has, and its values in each column.
-- table; files; absent: select_absent.sql; counts: count() of each column.
SELECT count(*) AS rows, ARRAY[{counts}]::bigint[] AS filled,
       (SELECT count(*) FROM ({absent}
       ) AS absent) AS lost
FROM {table}
WHERE import_file = ANY ({files}::text[])
