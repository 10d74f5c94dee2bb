"""Columns that a file has under a new name, and that go into the table's column of the old one."""

from psycopg.sql import Identifier

from dsp_pipeline.db.introspection import table_columns
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.options import SCHEMA, ImportOptions
from dsp_pipeline.imports.tables import Tables, columns_of


def remember(source: Connection, assigned: Tables, options: ImportOptions) -> None:
    """Saves each `--rename` for the tables that have the old column and get the new one."""
    for old, new in options.renames:
        fitting = [
            table
            for table, layers in assigned.items()
            if old in table_columns(source, Identifier(SCHEMA, table))
            and any(new in columns and old not in columns for columns in map(columns_of, layers))
        ]
        if not fitting:
            raise ConfigError(
                f"--rename {old}={new}: no table has a column {old} that this import has only as "
                f"{new}. Write the table's name for it first, and then the file's."
            )
        for table in fitting:
            parts = {"table_name": table, "new": new, "old": old}
            run(source, statement("imports/save_renamed_column", **parts))


def of_table(source: Connection, table: str) -> dict[str, str]:
    """Returns the table's column for each new name."""
    query = "SELECT new, old FROM dsp_import.renamed_column WHERE table_name = {}"
    return dict(run(source, fragment(query, table)).fetchall())
