"""How columns are held in a shapefile's .dbf table."""

import struct
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.formats import arrow, values
from dsp_pipeline.formats.names import unique_names

END_MARK = b"\x1a"
_MAX_TEXT_BYTES = 254
_WIDTH = "GDAL:OGR:width"


def field_names(columns: list[Column]) -> list[str]:
    # GDAL turns a colon into an underscore, and dBase drops trailing blanks.
    return unique_names([c.name.replace(":", "_").replace(" ", "_") for c in columns], 10)


def _is_whole(column: Column) -> bool:
    digits, scale = column.modifiers if column.base == "numeric" and column.modifiers else (0, 1)
    return int(scale) == 0 and int(digits) <= 17


def _is_text(column: Column) -> bool:
    """Tells whether the column is stored as text.

    Readers take a number of over 18 digits for a double, so a bigint is text too.
    """
    if column.base == "numeric":
        return bool(column.modifiers) and not (values.fits_a_double(column) or _is_whole(column))
    return column.base not in ("int2", "int4", "float4", "float8", "bool", "date")


def longest(column: Column) -> Composable:
    """Returns an SQL aggregate for the number of bytes that the column's text needs."""
    if not _is_text(column):
        return fragment("0")
    return fragment("max({})", _length(column))


def _length(column: Column) -> Composable:
    return fragment("octet_length(convert_to({}, 'UTF8'))", values.as_text(column))


def field(column: Column, name: str, text_bytes: int | None) -> arrow.FileColumn:
    """Returns the output for a column.

    Its type depends only on the table, but a text is as wide as its longest value.
    """
    if _is_text(column):
        width = min(text_bytes or 1, _MAX_TEXT_BYTES)
        output = replace(arrow.text(column, name), metadata={_WIDTH: str(width)})
        if width < _MAX_TEXT_BYTES:
            return output
        too_long = fragment("{} > {}", _length(column), width)
        # GDAL makes the exact cut, and quotes in its warning all that it was given.
        shorter = fragment("left({}, {})", output.expression, width)
        return replace(
            output, expression=shorter, losses={f"{column.name}: cut at {width} bytes": too_long}
        )
    if column.base == "date":
        return arrow.date(column, name)
    if column.base == "bool":
        return arrow.plain(column, name, pa.bool_())
    if column.base in values.INTEGERS:
        return replace(arrow.plain(column, name, pa.int64()), metadata={_WIDTH: "11"})
    if _is_whole(column):
        whole = arrow.bounded(column, name, "{0} <> 'NaN'", "{0}::int8", pa.int64())
        return replace(whole, metadata={_WIDTH: str(int(column.modifiers[0]) + 1)})
    output = arrow.double(column, name, usable="abs({0}) < 1e16")
    # Given a width, GDAL would write no decimals. Its own 24 characters hold 17 digits.
    rounded = fragment("min_scale({}::text::numeric) > 15", Identifier(column.name))
    losses = {**output.losses, f"{column.name}: rounded to 15 decimals": rounded}
    return replace(output, losses=losses)


class DbfField(NamedTuple):
    name: str
    kind: str
    width: int
    decimals: int

    @classmethod
    def of(cls, output: arrow.FileColumn) -> "DbfField":
        """Returns the field that GDAL would declare for a text or a number."""
        width = (output.metadata or {}).get(_WIDTH)
        kind = "C" if output.type == pa.string() else "N"
        return cls(output.name, kind, int(width or 24), 0 if width else 15)


def record_bytes(fields: Iterable[DbfField]) -> int:
    return 1 + sum(field.width for field in fields)


def header(fields: list[DbfField], rows: int) -> bytes:
    """Returns a .dbf header. It is dated 2000-01-01, so that the same rows give the same bytes."""
    header_bytes = 33 + 32 * len(fields)
    start = struct.pack("<4BIHH20x", 3, 100, 1, 1, rows, header_bytes, record_bytes(fields))
    declared = (
        struct.pack("<11sc4xBB14x", f.name.encode(), f.kind.encode(), *f[2:]) for f in fields
    )
    return start + b"".join(declared) + b"\r"
