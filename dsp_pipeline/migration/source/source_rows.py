"""Builds the queries that read a table at the source."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.sql import TRUE, fragment, listed, statement
from dsp_pipeline.migration.tables.table import Field, Origin, Table

# An id that does not look like the key's type cannot be at the source, and would fail a cast.
_KEY_PATTERNS = {
    "numeric": r"-?[0-9]+(\.[0-9]+)?",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "bpchar": r"(?s).*",
}


def filtered(origin: Origin) -> Composable:
    """Returns the relation with the operator's filter applied, for use after FROM."""
    columns = SQL("xmin, *" if origin.has_xmin else "*")
    rows = "(SELECT {} FROM {}\nWHERE ({}\n) AND {}) AS s"
    return fragment(rows, columns, origin.relation, SQL(origin.where), origin.not_withdrawn)


def select(origin: Origin, what: Composable, condition: Composable = TRUE) -> Composable:
    return fragment("SELECT {} FROM {} WHERE {}", what, filtered(origin), condition)


def key_text(origin: Origin) -> Composable:
    return fragment("coalesce({}::text, '')", Identifier(origin.key.name))


def shaped_rows(table: Table, condition: Composable) -> Composable:
    """Returns a query for the fields, `geom` and the latest date of the source's rows.

    That date is NULL if a row has no creation date, and a constant if the table has no dates.
    """
    origin = table.origin
    stamp: Composable = SQL("'epoch'::timestamptz")
    if origin.dates:
        latest = "CASE WHEN {} IS NOT NULL THEN greatest({}) END"
        dates = listed(_instant(date, origin.zone) for date in origin.dates)
        stamp = fragment(latest, Identifier(origin.dates[0].name), dates)
    return statement(
        "migration/source/select_source_rows",
        fields=listed(
            fragment("{} AS {}", value_of(table, f), Identifier(f.name)) for f in table.fields
        ),
        geometry=geometry(table),
        stamp=stamp,
        rows=filtered(origin),
        condition=condition,
    )


def geometry(table: Table) -> Composable:
    column = fragment("{}::geometry", Identifier(table.origin.geometry.name))
    shape = statement("migration/source/transform_geometry", geometry=column, srid=table.srid)
    if table.geometry_type == "MULTIPOLYGON":
        return fragment("ST_Multi(ST_CurveToLine({}))", shape)
    return shape


def _instant(column: Column, zone: str) -> Composable:
    if column.base == "timestamptz":
        return Identifier(column.name)
    time = fragment("{}::timestamp", Identifier(column.name))
    return statement("migration/source/read_local_time", time=time, zone=zone)


def value_of(table: Table, field: Field) -> Composable:
    if field.source is None:
        return SQL("NULL::text")
    if field.is_withheld:
        return fragment("NULL::{}", SQL(field.staged_type))
    column: Composable = Identifier(field.source.name)
    if field == table.link_field:
        return fragment("CASE WHEN trim({0}::text) <> '' THEN {0}::text END", column)
    if field.target.base == "timestamptz":
        column = _instant(field.source, table.origin.zone)
    return fragment("({})::{}", column, SQL(field.staged_type))


def local_bound(column: Column, zone: str, instant: datetime) -> object:
    """Returns an instant as a value of the column's own type, so that its index serves.

    It errs early: if clocks are about to go back, later rows will carry earlier times.
    """
    if column.base == "timestamptz":
        return instant
    local = min(
        (instant + ahead).astimezone(ZoneInfo(zone)).replace(tzinfo=None) - ahead
        for ahead in (timedelta(0), timedelta(hours=3))
    )
    return local.date() if column.base == "date" else local


def changed_since(origin: Origin, instant: datetime | None) -> Composable:
    if instant is None:
        return TRUE
    tests = (
        fragment("{} >= {}", Identifier(date.name), local_bound(date, origin.zone, instant))
        for date in origin.dates
    )
    return fragment("({})", SQL(" OR ").join(tests))


def changed_after(origin: Origin, instant: datetime) -> Composable:
    """Returns the condition that a row is dated after an instant.

    Unlike `changed_since` it is exact, and leaves out the rows that tie with the instant.
    """
    tests = (
        fragment("{} > {}", Identifier(date.name), _in_own_type(date, origin.zone, instant))
        for date in origin.dates
    )
    return fragment("({})", SQL(" OR ").join(tests))


def _in_own_type(column: Column, zone: str, instant: datetime) -> datetime:
    local = instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    return instant if column.base == "timestamptz" else local


def in_range(origin: Origin, first: str | None, following: str | None) -> Composable:
    """Returns the condition that a row's key is in a range. Rows with no key are in the first."""
    key = Identifier(origin.key.name)
    below = fragment("{} < {}", key, following) if following is not None else TRUE
    if first is None:
        return fragment("({} OR {} IS NULL)", below, key)
    return fragment("({} >= {} AND {})", key, first, below)


def with_twins(origin: Origin, condition: Composable) -> Composable:
    """Adds the rows that share a key with those meant, since the winner is chosen among all."""
    if origin.key_is_unique:
        return condition
    key = Identifier(origin.key.name)
    return fragment("{} IN ({})", key, select(origin, key, condition))


def with_ids(origin: Origin, ids: Sequence[str]) -> Composable:
    return key_among(origin.key, ids)


def key_among(column: Column, ids: Sequence[str]) -> Composable:
    """Returns the condition that a column holds one of the ids.

    The empty id stands for NULL. It compares in the column's own type, so that its index serves.
    """
    key = Identifier(column.name)
    if column.base in ("int2", "int4", "int8"):
        whole = [int(id) for id in ids if re.fullmatch(r"-?[0-9]{1,19}", id)]
        match = fragment("{} = ANY ({}::int8[])", key, [n for n in whole if -(2**63) <= n < 2**63])
    elif column.base in _KEY_PATTERNS:
        fitting = [id for id in ids if re.fullmatch(_KEY_PATTERNS[column.base], id)]
        match = fragment("{} = ANY ({}::{}[])", key, fitting, SQL(column.base))
    else:
        match = fragment("{}::text = ANY ({}::text[])", key, list(ids))
    return fragment("({} OR {} IS NULL)", match, key) if "" in ids else match


def has_coarse_dates(origin: Origin, latest: datetime | None) -> bool:
    """Tells whether a row can be edited twice and keep its date, by the types or by a value."""
    by_type = any(date.base == "date" or date.modifiers not in ([], ["6"]) for date in origin.dates)
    return by_type or bool(latest and latest.microsecond % 1000 == 0)
