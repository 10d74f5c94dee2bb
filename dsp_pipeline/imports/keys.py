"""Chooses the column that tells a table's rows apart, and changes it when asked to."""

from collections.abc import Collection, Mapping
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.db import introspection
from dsp_pipeline.db.checksums import row_digest
from dsp_pipeline.db.postgres import Connection, one, run, value, values
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.errors import ConfigError, counted, shorten
from dsp_pipeline.imports import deliveries, names, tables
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.options import SCHEMA
from dsp_pipeline.runtime.progress import Progress

_STAGED = Identifier("staged")


def stored_key(source: Connection, name: str) -> str | None:
    return next(iter(introspection.primary_key(source, Identifier(SCHEMA, name))), None)


def guessed_keys(
    source: Connection, name: str, types: dict[str, str], others: Mapping[str, Collection[str]]
) -> list[str]:
    """Returns the columns that may be the key, leaving out those that name a row's property.

    Such a column may be unique by chance, until one property has two wetlands. `others` has the
    columns of the tables that are imported with this one.
    """
    stored = dict(run(source, statement("imports/select_columns", schema=SCHEMA)).fetchall())
    links = {
        column
        for other, columns in (stored | dict(others)).items()
        if suggests(other, "properties") and not suggests(name, "properties")
        for column in columns
        if suggests(column, "properties")
    }
    return [key for key in tables.likely_keys(types) if key not in links]


def link_to_properties(
    source: Connection, name: str, types: dict[str, str], key: str
) -> str | None:
    """Returns the column by which a layer names its properties, which is their table's key."""
    for other in deliveries.existing_tables(source):
        column = stored_key(source, other)
        is_shared = other != name and column in types and column not in (key, names.KEY)
        if column and is_shared and suggests(column, "properties"):
            return column
    return None


def _clash(source: Connection, table: Identifier, column: str) -> Any:
    """Returns an empty or repeated value of a column with its counts, or None if there is none."""
    return one(source, statement("imports/select_clash", table=table, key=Identifier(column)))


def _described(clash: Any) -> str:
    return f"{clash.rows:,} rows have " + (f"the value {clash.id!r}" if clash.id else "no value")


def _blocking_clash(source: Connection, name: str, column: str) -> Any:
    """Returns what keeps a column from being the key. A few rows of a property's code do not."""
    clash = _clash(source, _STAGED, column)
    if clash and suggests(f"{name} {column}", "properties"):
        few = max(clash.total / 50, min(10, clash.total / 3))
        return clash if clash.clashing > few else None
    return clash


def set_aside_clashes(
    source: Connection, name: str, types: dict[str, str], key: str, progress: Progress
) -> None:
    """Takes the rows whose key is empty or repeated out of the staged ones, and names them."""
    origins = values(source, SQL("SELECT DISTINCT import_file FROM staged"))
    deliveries.forget_set_aside(source, name, origins)
    if key == names.KEY or not _clash(source, _STAGED, key):
        return
    columns = column_list([*types, "geom"])
    run(source, statement("imports/delete_twins", key=Identifier(key), columns=columns))
    if codes := values(
        source, statement("imports/set_aside", table_name=name, key=Identifier(key))
    ):
        progress.warn(
            f"{SCHEMA}.{name}: {counted(len(codes), 'row')} set aside, as {key} is empty or "
            f"repeated: {shorten(', '.join(sorted(set(codes))))}. The table dsp_import.set_aside "
            "has them. Mend them in the file."
        )


def keep_content_keys(source: Connection, name: str, replaced: list[str], link: str | None) -> None:
    table, column = Identifier(SCHEMA, name), Identifier(link) if link else None
    run(source, statement("imports/keep_content_keys", table=table, files=replaced, link=column))


def choose_key(
    source: Connection, name: str, types: dict[str, str], given: str | None, guesses: list[str]
) -> str:
    """Chooses the key of the staged rows. If no column tells them apart, their contents do."""
    shown = f"{SCHEMA}.{name}"
    key = given and names.plain_name(given)
    if key and key not in (*types, names.KEY):
        hint = nearest(key, types) or f" Use one of: {', '.join(types)}."
        raise ConfigError(f"--key: {shown} has no column {given!r}.{hint}")
    if not (key := key or stored_key(source, name)):
        return next((it for it in guesses if not _blocking_clash(source, name, it)), names.KEY)
    if key != names.KEY and (clash := _blocking_clash(source, name, key)):
        raise ConfigError(
            f"{key} is the key of {shown}, but {_described(clash)}. Mend the source, or change the "
            f"key: give --key another column, or {names.KEY}, which tells rows apart by their "
            "contents. The table keeps its rows."
        )
    return key


def _digest(types: dict[str, str]) -> Composable:
    """Returns SQL for a digest of a row's contents.

    It leaves NULLs out, so that a column which only some files have changes no other row's key.
    """
    as_json = "jsonb_strip_nulls((SELECT to_jsonb(a.*) FROM (SELECT {}) AS a))"
    contents = fragment(as_json, column_list((it for it in types if it != names.KEY), "s"))
    return row_digest(contents, Identifier("geom"))


def hash_staged_rows(source: Connection, types: dict[str, str]) -> None:
    columns = column_list([*(it for it in types if it != names.KEY), "geom", names.FILE])
    run(source, statement("imports/hash_rows", digest=_digest(types), columns=columns))


def change_key(source: Connection, name: str, types: dict[str, str], old: str, new: str) -> None:
    """Changes the table's key.

    Every row stays, with its dates and its old key, by which withdrawals are followed.
    """
    table = Identifier(SCHEMA, name)
    if new == names.KEY:
        parts = {"table": table, "key": Identifier(old), "digest": _digest(types)}
        run(source, statement("imports/hash_stored_rows", **parts))
    elif clash := _clash(source, table, new):
        raise ConfigError(
            f"--key: {new} cannot become the key of {SCHEMA}.{name}, where {_described(clash)}. "
            f"If the source has it right, import it with --key {names.KEY}, and then --key {new}."
        )
    constraint = "SELECT conname FROM pg_constraint WHERE conrelid = {}::regclass AND contype = 'p'"
    query = statement(
        "imports/change_key",
        table=table,
        constraint=Identifier(value(source, fragment(constraint, table.as_string()))),
        key=Identifier(new),
        old_key=Identifier(old),
    )
    run(source, query)
    if old != names.KEY:
        # It may be a link, which the primary key's index has served so far.
        run(source, fragment("CREATE INDEX ON {} ({})", table, Identifier(old)))
