-- A territory table as the installation's init SQL makes it.
-- table; parent: the parent_id column or nothing; shapes: the geometry columns;
-- flags: the download columns or nothing.
CREATE TABLE {table} (
    id varchar(64) PRIMARY KEY,
    name varchar(255) NOT NULL,
    {parent}
    {shapes},
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz
    {flags}
)
