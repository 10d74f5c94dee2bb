-- Marks territories' downloads as due. table; ids.
-- A flag that is already up is written again: the new row version tells a running export.
UPDATE {table} SET requires_s3_file_regeneration = true WHERE id = ANY ({ids}::text[])
