"""What a database says about its own tables."""

from collections.abc import Collection
from dataclasses import dataclass

import psycopg
from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.postgres import ROW_ERRORS, Connection, one, run, value, values
from dsp_pipeline.db.sql import fragment, statement


@dataclass(frozen=True)
class Column:
    name: str
    #: The type is spelt as in DDL, with its length or precision: `numeric(10,2)`.
    type: str
    #: This is PostgreSQL's short name for the type: `int4`, `varchar`, `geometry`, `_text`.
    base: str
    #: It is true if every PostgreSQL server has the type, unlike an enum or an extension's type.
    builtin: bool = True
    required: bool = False
    has_default: bool = False

    @property
    def is_text(self) -> bool:
        return self.base in ("text", "varchar", "bpchar", "name", "citext")

    @property
    def modifiers(self) -> list[str]:
        """Returns what the type has in brackets, such as `["10", "2"]` for `numeric(10,2)`."""
        inside = self.type.partition("(")[2].partition(")")[0]
        return inside.split(",") if inside else []

    @property
    def srid(self) -> int | None:
        return int(self.modifiers[1]) if len(self.modifiers) == 2 else None


Columns = dict[str, Column]


def table_exists(connection: Connection, table: Identifier) -> bool:
    return bool(value(connection, fragment("SELECT to_regclass({})", table.as_string())))


def has_rows(connection: Connection, table: Identifier) -> bool:
    return bool(value(connection, fragment("SELECT EXISTS (SELECT FROM {})", table)))


def can_lock(connection: Connection, table: Identifier) -> bool:
    """Tells whether LOCK accepts the relation.

    It takes no foreign table, and no materialized view, whose refresh every snapshot sees.
    """
    return bool(value(connection, statement("db/can_lock", table=table.as_string())))


def has_xmin(connection: Connection, table: Identifier) -> bool:
    return bool(value(connection, statement("db/has_xmin", table=table.as_string())))


def hiding_policies(connection: Connection, query: Composable) -> list[str]:
    """Returns the row-security rules that filter a query for this role, if there are any."""
    # Reading one row runs the functions in the query, whose tables no plan shows.
    first_row = fragment("SELECT FROM ({}\n) AS probed LIMIT 1", query)
    try:
        # With row security off, PostgreSQL refuses a query that a policy would filter.
        with connection.transaction(force_rollback=True):
            connection.execute("SET LOCAL row_security = off")
            run(connection, first_row)
        return []
    except ROW_ERRORS:
        return []
    except psycopg.errors.InsufficientPrivilege:
        with connection.transaction(force_rollback=True):
            run(connection, first_row)
            return values(connection, statement("db/select_policies"))


def table_columns(connection: Connection, table: Identifier) -> Columns:
    """Returns the columns in the table's order, or none if the table does not exist."""
    rows = run(connection, statement("db/select_columns", table=table.as_string()))
    return {row.name: Column(*row) for row in rows}


def query_columns(connection: Connection, relation: Composable) -> Columns:
    """Returns the columns of anything that may follow FROM: a table, any view or a subquery."""
    result = run(connection, fragment("SELECT * FROM {}\nLIMIT 0", relation)).pgresult
    assert result is not None
    fields = range(result.nfields)
    query = statement(
        "db/select_types",
        names=[(result.fname(i) or b"").decode() for i in fields],
        types=[result.ftype(i) for i in fields],
        modifiers=[result.fmod(i) for i in fields],
    )
    return {row.name: Column(*row) for row in run(connection, query)}


def primary_key(connection: Connection, table: Identifier) -> list[str]:
    return values(connection, statement("db/select_primary_key", table=table.as_string()))


def find_relation(connection: Connection, written: str) -> Identifier | None:
    """Returns the table or view that a setting names, or None if there is none."""
    found = one(connection, statement("db/select_relations", written=written))
    return Identifier(*found) if found else None


def has_postgis(connection: Connection) -> bool:
    return bool(value(connection, fragment("SELECT to_regtype('geometry')")))


def first_srid(connection: Connection, table: Identifier) -> int | None:
    """Returns the SRID of one value of column `geom`, since the column's type may not state it."""
    query = fragment("SELECT ST_SRID(geom) FROM {} WHERE geom IS NOT NULL LIMIT 1", table)
    return next(iter(values(connection, query)), None)


@dataclass(frozen=True)
class Index:
    name: str
    columns: list[str]
    unique: bool
    method: str


def plain_indexes(connection: Connection, table: Identifier) -> list[Index]:
    """Returns the table's indexes that have neither an expression nor a condition."""
    rows = run(connection, statement("db/select_indexes", table=table.as_string()))
    return [Index(*row) for row in rows]


@dataclass(frozen=True)
class Crs:
    srid: int
    #: It is a code such as `EPSG:4674`, or WKT for a CRS of the installation's own, or None for
    #: SRID 0.
    definition: str | None
    in_degrees: bool


def find_crs(connection: Connection, srid: int) -> Crs | None:
    row = one(connection, statement("db/select_crs", srid=srid))
    return Crs(*row) if row else None


def is_in_degrees(connection: Connection, srid: int | None) -> bool:
    crs = find_crs(connection, srid or 0)
    return bool(crs and crs.in_degrees)


def resolve_name(written: str, names: Collection[str]) -> str | None:
    """Returns the name that a setting means: as written, or in any case if that is unambiguous."""
    if written.startswith('"') and written.endswith('"'):
        written = written[1:-1].replace('""', '"')
    alike = [name for name in names if name.lower() == written.lower()]
    candidates = [written, written.lower()]
    if len(alike) == 1:
        candidates.append(alike[0])
    return next((name for name in candidates if name in names), None)
