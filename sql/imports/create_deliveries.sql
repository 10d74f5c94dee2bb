-- The records of deliveries. Unlike the log, they cannot be made again. Parameters: none.
CREATE TABLE dsp_import.delivery (
    name text PRIMARY KEY,
    -- The day that the data is from, if the operator has said it.
    as_of date,
    imported_at timestamptz NOT NULL,
    -- A list of [table, the value of import_file there, a digest of the files that gave it].
    layers jsonb NOT NULL,
    -- The digests of the files that it had before.
    superseded text[] NOT NULL,
    -- The table and the column with the codes of its properties, if it has any.
    properties_table text,
    properties_key text
);
-- A file's column `new` goes into the table's column `old`.
CREATE TABLE dsp_import.renamed_column (
    table_name text, new text, old text NOT NULL, PRIMARY KEY (table_name, new)
);
-- The rows of the latest files whose code is empty or repeated.
CREATE TABLE dsp_import.set_aside (
    table_name text NOT NULL, import_file text NOT NULL, code text, attributes jsonb NOT NULL, geom geometry
)
