-- Each part of a municipality's attributes as JSON. table; within; part; names, cells: the columns.
SELECT {part} AS part, format(
    '{{"columns":%s,"rows":{{%s}}}}', to_json({names}::text[]),
    string_agg(concat(to_json(t.id::text), ':', to_json(ARRAY[{cells}]::text[])), ',' ORDER BY t.id::text COLLATE "C")
)
FROM {table} AS t
WHERE {within}
GROUP BY 1
ORDER BY 1
