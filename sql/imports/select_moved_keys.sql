-- The staged keys that other files have. table; key; files: those that this import replaces.
SELECT {key}::text FROM {table} AS t JOIN staged USING ({key}) WHERE t.import_file <> ALL ({files}::text[])
