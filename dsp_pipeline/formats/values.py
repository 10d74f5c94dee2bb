"""SQL for the spellings that several formats share."""

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.sql import fragment

INTEGERS = ("int2", "int4", "int8")
REALS = ("float4", "float8", "numeric")
TIMESTAMPS = ("timestamp", "timestamptz")
GEOMETRIES = ("geometry", "geography")


def as_text(column: Column, whole_seconds: bool = False) -> Composable:
    """Returns SQL for the column as text.

    That is PostgreSQL's own text, but WKT for a geometry and ISO 8601 in UTC for a timestamp.
    """
    name = Identifier(column.name)
    if column.base in GEOMETRIES:
        return fragment("ST_AsText({})", name)
    if column.base not in TIMESTAMPS:
        # A cast to text would spell some types differently from their output function.
        return name if column.base in ("text", "varchar") else printed(name)
    # The session is in UTC. to_char has no spelling for infinity or for years before 1.
    iso = fragment("""to_char({}, 'YYYY-MM-DD"T"HH24:MI:SS')""", name)
    if not whole_seconds:
        iso = fragment("{} || rtrim(rtrim(to_char({}, '.US'), '0'), '.')", iso, name)
    usual = "{0} >= '0001-01-01' AND {0} < 'infinity'"
    return fragment(
        "CASE WHEN {} THEN {} || 'Z' ELSE {}::text END", fragment(usual, name), iso, name
    )


def printed(value: Composable) -> Composable:
    return fragment("CASE WHEN {0} IS NOT NULL THEN concat({0}) END", value)


def fits_a_double(column: Column) -> bool:
    """Tells whether a double holds the column's numbers, as it does decimals of up to 15 digits."""
    return column.base != "numeric" or bool(column.modifiers and int(column.modifiers[0]) <= 15)
