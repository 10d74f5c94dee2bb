-- table; link: its parent column; ids.
SELECT id, {link} FROM {table} WHERE id = ANY ({ids}::text[]) AND {link} IS NOT NULL
