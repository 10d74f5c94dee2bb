"""What a database says about its own tables."""

from collections.abc import Collection
from dataclasses import dataclass

from psycopg.sql import Composable, Identifier

from dsp_pipeline.services.postgres import Connection, one, run, value, values
from dsp_pipeline.services.sql import fragment, statement


@dataclass(frozen=True)
class Column:
    name: str
    #: As in DDL, with length or precision: `numeric(10,2)`.
    type: str
    #: PostgreSQL's short name: `int4`, `varchar`, `geometry`, `_text`.
    base: str
    #: Whether every PostgreSQL server has this type, unlike an enum or an extension's type.
    builtin: bool = True
    required: bool = False
    has_default: bool = False

    @property
    def is_text(self) -> bool:
        return self.base in ("text", "varchar", "bpchar", "name", "citext")

    @property
    def modifiers(self) -> list[str]:
        """`["10", "2"]` for `numeric(10,2)`, `["Point", "4326"]` for `geometry(Point,4326)`."""
        inside = self.type.partition("(")[2].partition(")")[0]
        return inside.split(",") if inside else []

    @property
    def srid(self) -> int | None:
        return int(self.modifiers[1]) if len(self.modifiers) == 2 else None


Columns = dict[str, Column]


def dsp_table(name: str) -> Identifier:
    return Identifier("dsp", name)


def table_exists(connection: Connection, table: Identifier) -> bool:
    return bool(value(connection, fragment("SELECT to_regclass({})", table.as_string())))


def has_rows(connection: Connection, table: Identifier) -> bool:
    return bool(value(connection, fragment("SELECT EXISTS (SELECT FROM {})", table)))


def table_columns(connection: Connection, table: Identifier) -> Columns:
    """In table order; empty if the table does not exist."""
    rows = run(connection, statement("catalogue/select_columns", table=table.as_string()))
    return {row.name: Column(*row) for row in rows}


def query_columns(connection: Connection, relation: Composable) -> Columns:
    """The columns of anything that may follow FROM: a table, any view or a subquery."""
    result = run(connection, fragment("SELECT * FROM {}\nLIMIT 0", relation)).pgresult
    assert result is not None
    fields = range(result.nfields)
    query = statement(
        "catalogue/select_types",
        names=[(result.fname(i) or b"").decode() for i in fields],
        types=[result.ftype(i) for i in fields],
        modifiers=[result.fmod(i) for i in fields],
    )
    return {row.name: Column(*row) for row in run(connection, query)}


def primary_key(connection: Connection, table: Identifier) -> list[str]:
    return values(connection, statement("catalogue/select_primary_key", table=table.as_string()))


@dataclass(frozen=True)
class Index:
    name: str
    columns: list[str]
    unique: bool
    method: str


def plain_indexes(connection: Connection, table: Identifier) -> list[Index]:
    """The table's indexes that have neither an expression nor a condition."""
    rows = run(connection, statement("catalogue/select_indexes", table=table.as_string()))
    return [Index(*row) for row in rows]


@dataclass(frozen=True)
class Crs:
    srid: int
    #: `EPSG:4674`, or WKT for a CRS of the installation's own. None for SRID 0.
    definition: str | None
    in_degrees: bool


def find_crs(connection: Connection, srid: int) -> Crs | None:
    row = one(connection, statement("catalogue/select_crs", srid=srid))
    return Crs(*row) if row else None


def resolve_name(written: str, names: Collection[str]) -> str | None:
    """The name that a setting means: as written, or else in any case if that is unambiguous."""
    if written.startswith('"') and written.endswith('"'):
        written = written[1:-1].replace('""', '"')
    alike = [name for name in names if name.lower() == written.lower()]
    candidates = [written, written.lower(), *(alike if len(alike) == 1 else [])]
    return next((name for name in candidates if name in names), None)
