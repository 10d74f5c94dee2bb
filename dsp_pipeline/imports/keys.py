"""Chooses the column that tells a table's rows apart, and changes it when asked to."""

from collections.abc import Collection, Mapping

from psycopg.sql import Composable, Identifier

from dsp_pipeline.config.base import nearest
from dsp_pipeline.db import introspection
from dsp_pipeline.db.checksums import row_digest
from dsp_pipeline.db.postgres import Connection, one, run, value
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import names, tables
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.options import SCHEMA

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


def _clash(source: Connection, table: Identifier, column: str) -> str | None:
    """Returns why a column cannot be the key, or None if it can."""
    found = one(source, statement("imports/select_clash", table=table, key=Identifier(column)))
    if found is None:
        return None
    return f"{found.rows:,} rows have " + (f"the value {found.id!r}" if found.id else "no value")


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
        return next((it for it in guesses if not _clash(source, _STAGED, it)), names.KEY)
    if key != names.KEY and (clash := _clash(source, _STAGED, key)):
        raise ConfigError(
            f"{key} is the key of {shown}, but {clash}. Mend the source, or change the key: give "
            f"--key another column, or {names.KEY}, which tells rows apart by their contents. "
            "The table keeps its rows."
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
            f"--key: {new} cannot become the key of {SCHEMA}.{name}, where {clash}. If the source "
            f"has it right, import that once with --key {names.KEY}, and then with --key {new}."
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
