"""Looks for personal data in the columns that the settings publish."""

from psycopg.sql import Identifier

from dsp_pipeline.db.postgres import Source, values
from dsp_pipeline.db.sql import fragment, listed
from dsp_pipeline.imports.personal_values import personal_kinds
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import Table

_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 4000


def warnings(source: Source, table: Table) -> list[str]:
    """Returns a line for each column whose first values look personal. It quotes none of them."""
    copied = {field.name: field.source.name for field in table.fields if field.source}
    texts = listed(
        fragment("left({}::text, {})", Identifier(name), _SAMPLE_CHARACTERS)
        for name in copied.values()
    )
    every_row = source_rows.select(table.origin, fragment("ARRAY[{}]", texts))
    with source.reading() as connection:
        rows = values(connection, fragment("{} LIMIT {}", every_row, _SAMPLE_ROWS))
    lines = []
    for place, name in enumerate(copied):
        if kinds := personal_kinds([row[place] for row in rows if row[place]]):
            remedy = (
                "take it out of the settings. If it has been published, also run "
                f"`dsp withdraw --column {table.name}.{name}`"
            )
            if name == "id":
                remedy = "name another column as primary-key"
            lines.append(
                f"{table.name}.{name} is public, and has values that look like "
                f"{' and '.join(kinds)}. Unless anyone may see them, {remedy}."
            )
    return lines
