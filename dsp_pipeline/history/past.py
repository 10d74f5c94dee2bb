"""The tables of geo-target as they were at some time."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import Column, table_columns
from dsp_pipeline.db.postgres import ROW_ERRORS, Connection, one, value
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats.values import INTEGERS, REALS
from dsp_pipeline.portal import gate
from dsp_pipeline.portal.tables import dsp_table


def parse_time(option: str, written: str) -> datetime:
    try:
        time = datetime.fromisoformat(written.strip().removesuffix("UTC").strip())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{option}: {written!r} is not a time. Write 2026-03-01, '2026-03-01 14:30' or "
            "2026-03-01T14:30:00-03:00. Without an offset it is UTC."
        ) from None


def why_no_history(geo: Connection, time: datetime, tables: Sequence[str]) -> str | None:
    """Returns why these tables cannot be seen as they were then, or None if they can."""
    earliest, loading = one(geo, statement("history/select_start", tables=["", *tables]))
    if loading:
        return f"the history of {loading} begins when a migration has filled that table."
    if time < earliest:
        return (
            f"the kept history does not reach back to {time:%Y-%m-%d %H:%M:%S} UTC. The "
            f"earliest time that works is {earliest:%Y-%m-%dT%H:%M:%S.%fZ}."
        )
    if lost := gate.lost_period(geo, time):
        return (
            f"geo-target was restored, which lost its history from {lost[0]:%Y-%m-%dT%H:%M:%S.%fZ} "
            f"to {lost[1]:%Y-%m-%dT%H:%M:%S.%fZ}. Choose a time before or after that."
        )
    return None


def require_history(geo: Connection, option: str, time: datetime, tables: Sequence[str]) -> None:
    if why := why_no_history(geo, time, tables):
        raise ConfigError(f"{option}: {why}")


def outline_of_version(table_name: str) -> Composable:
    parts = {"table": dsp_table(table_name), "table_name": table_name}
    return statement("history/outline_of_version", **parts)


def as_text(column: Column) -> Column:
    return Column(column.name, "text", "text")


def holds_all(geo: Connection, column: Column, versions: Composable) -> bool:
    """Tells whether the column's present type takes each old value without changing it."""
    if column.type == "text":
        return True
    same = "{0}::{1}::text::numeric = {0}::numeric"
    same = same if column.base in (*INTEGERS, *REALS) else "{0}::{1}::text = {0}"
    test = fragment(same, fragment("(attributes ->> {})", column.name), SQL(column.type))
    try:
        with geo.transaction():
            query = "SELECT coalesce(bool_and({}), true) FROM ({}) AS v"
            return bool(value(geo, fragment(query, test, versions)))
    except ROW_ERRORS:
        return False


def typed(column: Column, srid: int | None) -> Composable:
    """Returns SQL that reads a column out of a version, with its own name and type."""
    if column.name == "geom":
        return fragment("ST_Transform(geom, {}) AS geom", srid) if srid else SQL("geom")
    name = Identifier(column.name)
    type = SQL(column.type)
    return fragment("(attributes ->> {})::{} AS {}", column.name, type, name)


class PastTable:
    def __init__(self, geo: Connection, name: str, time: datetime) -> None:
        self._geo, self._name = geo, name
        parts = {"table_name": name, "time": time}
        until = value(geo, statement("history/select_next_load", **parts))
        #: This query gives the id, attributes and outline of each row that has since changed.
        self.replaced = statement(
            "history/select_replaced", outline=outline_of_version(name), until=until, **parts
        )
        self.is_unchanged = statement("history/is_unchanged", until=until, **parts)
        since = "SELECT row_id FROM dsp_pipeline.journal WHERE table_name = {} AND changed_at > {}"
        ids = fragment(since + " AND kind <> 'repair'", name, time)
        #: This is the opposite condition, in a form that an index serves.
        self.is_changed = SQL("true") if until else fragment("t.id IN ({})", ids)

    def columns(self) -> list[Column]:
        """Returns today's columns.

        One that was retyped is text, if its new type would change an old value.
        """
        return [
            column
            if column.name == "geom" or holds_all(self._geo, column, self.replaced)
            else as_text(column)
            for column in table_columns(self._geo, dsp_table(self._name)).values()
        ]

    def rows(self, columns: Iterable[Column], srid: int | None = None) -> Composable:
        """Returns a subquery of the rows as they were, for use after FROM."""
        columns = list(columns)
        present = listed(
            fragment("{0}::{1} AS {0}", Identifier(column.name), SQL(column.type))
            for column in columns
        )
        return fragment(
            "(SELECT {} FROM {} AS t WHERE {} UNION ALL SELECT {} FROM ({}) AS v)",
            present,
            dsp_table(self._name),
            self.is_unchanged,
            listed(typed(column, srid) for column in columns),
            self.replaced,
        )

    def texts(self, *names: str) -> Composable:
        return self.rows(Column(name, "text", "text") for name in names)
