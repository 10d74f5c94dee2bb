"""Creates indexes, follows the source's, and puts them off while an empty table is filled."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import psycopg
from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.introspection import Index, plain_indexes, table_exists
from dsp_pipeline.db.locks import Locks
from dsp_pipeline.db.postgres import Connection, first_line, run, values
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.portal.signatures import signature
from dsp_pipeline.portal.tables import dsp_table, schema_of
from dsp_pipeline.runtime.workers import share_out

_MAX_NAME_BYTES = 63
_COPY_COMMENT = "Copied from the source by dsp-pipeline, which drops it when the source does."


def _beside(table: str, index: str) -> Identifier:
    return Identifier(schema_of(table), index)


def create_missing(locks: Locks, table: str, wanted: list[Index]) -> None:
    """Creates each wanted index unless the table has one like it, under any name."""
    connection = locks.connection
    if _deferred(connection, table):
        return
    present = plain_indexes(connection, dsp_table(table))
    for index in wanted:
        if not any(p.columns == index.columns and p.unique >= index.unique for p in present):
            try:
                _create(connection, table, index)
                present.append(index)
            except (psycopg.IntegrityError, psycopg.errors.InsufficientPrivilege) as error:
                locks.progress.warn(f"Index {index.name} was not created: {first_line(error)}.")


def follow_source(locks: Locks, table: str, wanted: list[Index]) -> None:
    """Makes the copied indexes equal to the source's. A stale unique one refuses valid rows."""
    target = dsp_table(table)
    shapes = [(index.columns, index.unique) for index in wanted]
    for copy in _copies(locks.connection, table, wanted):
        if (copy.columns, copy.is_unique) not in shapes:
            _drop(locks, table, copy)
            locks.progress.info(f"Dropped the index {copy.name}, as the source has none like it.")
    create_missing(locks, table, wanted)
    for copy in _copies(locks.connection, table, wanted):
        if copy.comment != _COPY_COMMENT:
            comment = fragment(
                "COMMENT ON INDEX {} IS {}", _beside(table, copy.name), _COPY_COMMENT
            )
            run(locks.connection, comment)
        if copy.is_unique and not copy.is_constraint:
            # It is then checked after each statement, not each row, so rows can swap values.
            defer_check = "ALTER TABLE {} ADD UNIQUE USING INDEX {} DEFERRABLE"
            locks.alter(target, fragment(defer_check, target, Identifier(copy.name)))


def suspend_copy(locks: Locks, table: str, name: str | None) -> None:
    """Drops an index, if it is a copy of the source's. The next run builds it again."""
    for copy in _copies(locks.connection, table, wanted=[]):
        if copy.name == name:
            _drop(locks, table, copy)
            locks.progress.info(
                f"Dropped the index {name} until the next run, as it refuses many rows."
            )


def _drop(locks: Locks, table: str, index: Any) -> None:
    drop = fragment("DROP INDEX IF EXISTS {}", _beside(table, index.name))
    if index.is_constraint:
        constraint = "ALTER TABLE {} DROP CONSTRAINT IF EXISTS {}"
        drop = fragment(constraint, dsp_table(table), Identifier(index.name))
    locks.alter(dsp_table(table), drop)


def _copies(connection: Connection, table: str, wanted: list[Index]) -> list[Any]:
    """Returns the table's indexes that are copies of the source's.

    An operator's own indexes are left alone. A comment on one makes sure of that.
    """
    names = {name for index in wanted for name in (index.name, _other_name(index))}

    def is_copy(index: Any) -> bool:
        # The Java job and the first release left no comment on their copies.
        named_as_one = index.name.startswith(f"{table}_"[:50]) and (
            index.name != "_".join([table, *index.columns, "idx"])
        )
        if index.comment or index.is_constraint:
            return bool(index.comment == _COPY_COMMENT)
        return bool(index.name in names or (index.is_unique and named_as_one))

    query = statement("migration/targets/select_own_indexes", table=dsp_table(table).as_string())
    return list(filter(is_copy, run(connection, query)))


def _other_name(index: Index) -> str:
    """Returns a name for an index whose own name is too long or taken."""
    stem = index.name.encode()[:50].decode(errors="ignore")
    return f"{stem}_{signature(index)[:8]}"


def _create(connection: Connection, table: str, index: Index) -> None:
    if len(index.name.encode()) > _MAX_NAME_BYTES or table_exists(
        connection, _beside(table, index.name)
    ):
        index = replace(index, name=_other_name(index))
    query = fragment(
        "CREATE {} INDEX {} ON {} USING {} ({})",
        SQL("UNIQUE" if index.unique else ""),
        Identifier(index.name),
        dsp_table(table),
        Identifier(index.method),
        column_list(index.columns),
    )
    run(connection, query)


def defer(locks: Locks, table: str) -> None:
    """Drops the indexes that only speed up reads. Their definitions survive a crash."""
    note = statement(
        "migration/targets/defer_indexes", name=table, table=dsp_table(table).as_string()
    )
    with locks.connection.transaction():
        for name in values(locks.connection, note):
            locks.alter(dsp_table(table), fragment("DROP INDEX {}", _beside(table, name)))


def _deferred(connection: Connection, table: str | None = None) -> list[Any]:
    """Returns the deferred indexes of one table, or of all.

    The spatial ones come first, as they take longest.
    """
    return run(connection, statement("migration/targets/select_deferred", table=table)).fetchall()


def deferred_tables(connection: Connection) -> set[str]:
    return {index.table_name for index in _deferred(connection)}


def rebuild(connect: Callable[[], Connection], tables: Iterable[str], threads: int) -> None:
    """Builds the deferred indexes, several at a time, as a spatial index uses only one core."""
    for table in tables:
        with closing(connect()) as connection:
            share_out(_deferred(connection, table), _build, connection, connect, threads)
            run(connection, fragment("ANALYZE {}", dsp_table(table)))


def _build(connection: Connection, index: Any) -> None:
    forget = "DELETE FROM dsp_pipeline.deferred_index WHERE name = {}"
    with connection.transaction():
        connection.execute("SET LOCAL maintenance_work_mem = '256MB'")
        # A Java job that ran meanwhile may have made it again.
        if not table_exists(connection, _beside(index.table_name, index.name)):
            run(connection, SQL(index.definition))
        run(connection, fragment(forget, index.name))
