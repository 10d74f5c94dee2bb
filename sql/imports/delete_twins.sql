-- Of staged rows that are the same in every column, leaves one. key; columns.
DELETE FROM staged WHERE ctid IN (
    SELECT unnest((array_agg(ctid ORDER BY import_file))[2:])
    FROM staged
    WHERE {key} IN (SELECT {key} FROM staged GROUP BY 1 HAVING count(*) > 1)
    GROUP BY ROW({columns})::text
)
