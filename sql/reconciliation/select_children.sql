-- Rows that would go with their parent. table; table_name; link: the column; parent_name;
-- spared: a condition.
SELECT id::text, {link}::text
FROM {table} AS child
WHERE {link} IN (SELECT id FROM doomed WHERE table_name = {parent_name}) AND NOT {spared}
  AND NOT EXISTS (SELECT FROM doomed WHERE table_name = {table_name} AND doomed.id = child.id)
