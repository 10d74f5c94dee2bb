-- Deletes the features that other files have of some properties. table; link; codes; files: these.
DELETE FROM {table} WHERE {link}::text = ANY ({codes}::text[]) AND import_file <> ALL ({files}::text[])
