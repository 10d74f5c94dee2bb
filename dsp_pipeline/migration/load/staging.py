"""Brings source rows into the temporary table `staged` on geo-target."""

from collections.abc import Iterator

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.postgres import Connection, Source, pipe, run, stream
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import Table

STAGED = Identifier("staged")


def stage(
    source: Source,
    geo: Connection,
    table: Table,
    condition: Composable,
    parents: Composable | None = None,
) -> int:
    """Stages the rows that meet a condition, and returns how many were read.

    It needs a transaction. The rejects go to `found` instead.
    """
    columns = listed(
        fragment("{} {}", Identifier(field.name), SQL(field.staged_type)) for field in table.fields
    )
    run(geo, statement("migration/load/create_staged", columns=columns))
    with source.reading() as connection:
        read = pipe(connection, source_rows.shaped_rows(table, condition), geo, STAGED)
    rejects.begin(geo)
    rejects.set_aside(geo, table, parents)
    return read


def ids_where(source: Source, table: Table, condition: Composable) -> Iterator[str]:
    """Yields the ids of the source's rows that meet a condition."""
    key = source_rows.key_text(table.origin)
    keys = source_rows.select(table.origin, fragment("DISTINCT {}", key), condition)
    with source.reading() as connection:
        yield from (row[0] for row in stream(connection, keys))
