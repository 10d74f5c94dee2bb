-- Lists the columns of a table or view of MySQL or MariaDB that the user may see.
-- SQLAlchemy binds its parameters, which are the schema and the table.
SELECT column_name, data_type, column_key = 'PRI'
FROM information_schema.columns
WHERE table_schema = :schema AND table_name = :table
ORDER BY ordinal_position
