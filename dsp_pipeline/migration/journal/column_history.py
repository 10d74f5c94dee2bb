"""The types that the copied columns have had, and the source's columns that have been the key."""

from datetime import datetime
from typing import Any

from psycopg.sql import Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import fragment, statement, value_rows
from dsp_pipeline.migration.tables import contract
from dsp_pipeline.migration.tables.table import Table


def _entries(geo: Connection, table_name: str) -> list[Any]:
    """Returns the recorded history of a table's columns, oldest first."""
    query = "SELECT * FROM dsp_pipeline.column_history WHERE table_name = {} ORDER BY replaced_at"
    return run(geo, fragment(query, table_name)).fetchall()


def save(geo: Connection, table: Table) -> None:
    present = {
        (it.name, it.target.type, it.target.base, it.source.name)
        for it in table.fields
        if it.source
    }
    if present != {it[1:5] for it in _entries(geo, table.name) if not it.replaced_at}:
        rows = value_rows(sorted(present))
        run(geo, statement("migration/journal/save_columns", table_name=table.name, present=rows))


def undropped(geo: Connection, table_name: str) -> set[str]:
    return {it.name for it in _entries(geo, table_name) if not it.is_dropped}


def was_copied(geo: Connection, table_name: str, column: str) -> bool:
    return any(it.name == column for it in _entries(geo, table_name))


def mark_dropped(geo: Connection, table_name: str, column: str) -> None:
    mark = "UPDATE {} SET is_dropped = true WHERE (table_name, name) = ({}, {})"
    run(geo, fragment(mark, Identifier("dsp_pipeline", "column_history"), table_name, column))


def keys(geo: Connection, table_name: str) -> list[str]:
    """Returns the source's columns that have been the key. The stored rows have the last one."""
    return [it.source_name for it in _entries(geo, table_name) if it.name == "id"]


def wider_type_since(
    geo: Connection, table_name: str, column: Column, time: datetime
) -> str | None:
    """Returns a type that the column has had since then, if its present type is narrower.

    The change may have altered values.
    """
    earlier = (
        Column(it.name, it.type, it.base_type)
        for it in _entries(geo, table_name)
        if it.name == column.name and (not it.replaced_at or it.replaced_at > time)
    )
    return next((it.type for it in earlier if not contract.holds(column, it)), None)
