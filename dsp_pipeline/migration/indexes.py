"""Creates indexes, and puts them off while an empty table is filled."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from psycopg.sql import SQL, Identifier

from dsp_pipeline.services.catalogue import Index, dsp_table, plain_indexes, table_exists
from dsp_pipeline.services.postgres import Connection, run, values
from dsp_pipeline.services.sql import column_list, fragment, statement
from dsp_pipeline.services.state import signature
from dsp_pipeline.services.workers import share_out

_MAX_NAME_BYTES = 63


def missing(connection: Connection, table: str, wanted: list[Index]) -> list[Index]:
    """Those that no index of the table, under any name, stands in for."""
    if deferred(connection, table):
        return []
    present = plain_indexes(connection, dsp_table(table))
    absent: list[Index] = []
    for index in wanted:
        if not any(
            other.columns == index.columns and other.unique >= index.unique
            for other in present + absent
        ):
            absent.append(index)
    return absent


def create(connection: Connection, table: str, index: Index) -> None:
    if len(index.name.encode()) > _MAX_NAME_BYTES or table_exists(
        connection, dsp_table(index.name)
    ):
        stem = index.name.encode()[:50].decode(errors="ignore")
        index = replace(index, name=f"{stem}_{signature(index)[:8]}")
    query = fragment(
        "CREATE {} INDEX {} ON {} USING {} ({})",
        SQL("UNIQUE" if index.unique else ""),
        Identifier(index.name),
        dsp_table(table),
        Identifier(index.method),
        column_list(index.columns),
    )
    run(connection, query)


def defer(connection: Connection, table: str) -> None:
    """Drops the indexes that only speed up reads. Their definitions survive a crash."""
    note = statement("schema/defer_indexes", name=table, table=dsp_table(table).as_string())
    with connection.transaction():
        for name in values(connection, note):
            run(connection, fragment("DROP INDEX {}", dsp_table(name)))


def deferred(connection: Connection, table: str) -> list[Any]:
    """The spatial ones come first, as they take longest."""
    query = (
        "SELECT name, definition FROM dsp_pipeline.deferred_index WHERE table_name = {} "
        "ORDER BY definition !~ 'USING gist', name"
    )
    return run(connection, fragment(query, table)).fetchall()


def rebuild(
    connection: Connection, table: str, connect: Callable[[], Connection], threads: int
) -> None:
    """Several at a time, since PostgreSQL builds a spatial index on one core."""
    if waiting := deferred(connection, table):
        share_out(waiting, _build, connection, connect, threads)
        run(connection, fragment("ANALYZE {}", dsp_table(table)))


def _build(connection: Connection, index: Any) -> None:
    forget = "DELETE FROM dsp_pipeline.deferred_index WHERE name = {}"
    with connection.transaction():
        connection.execute("SET LOCAL maintenance_work_mem = '256MB'")
        # A Java job that ran meanwhile may have made it again.
        if not table_exists(connection, dsp_table(index.name)):
            run(connection, SQL(index.definition))
        run(connection, fragment(forget, index.name))
