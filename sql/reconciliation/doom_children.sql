-- Rows whose parent is about to go cannot stay. table; table_name; link: the column; parent_name;
-- spared: a condition.
INSERT INTO doomed (table_name, id, orphaned)
SELECT {table_name}, id, {link}
FROM {table}
WHERE {link} IN (SELECT id FROM doomed WHERE table_name = {parent_name}) AND NOT {spared}
ON CONFLICT DO NOTHING
