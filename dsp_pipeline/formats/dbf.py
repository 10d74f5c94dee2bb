"""How columns are held in a shapefile's .dbf table."""

from dataclasses import replace

import pyarrow as pa
from psycopg.sql import Composable, Identifier

from dsp_pipeline.formats import arrow, values
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.services.catalogue import Column
from dsp_pipeline.services.sql import fragment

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
    """Readers take a number of over 18 digits for a double, so a bigint is text too."""
    if column.base == "numeric":
        return bool(column.modifiers) and not (values.fits_a_double(column) or _is_whole(column))
    return column.base not in ("int2", "int4", "float4", "float8", "bool", "date")


def longest(column: Column) -> Composable:
    """An aggregate: the bytes that the column's text needs."""
    if not _is_text(column):
        return fragment("0")
    return fragment("max({})", _length(column))


def _length(column: Column) -> Composable:
    return fragment("octet_length(convert_to({}, 'UTF8'))", values.as_text(column))


def field(column: Column, name: str, text_bytes: int | None) -> arrow.Output:
    """The type follows the table alone. Text is as wide as its longest value."""
    if _is_text(column):
        width = min(text_bytes or 1, _MAX_TEXT_BYTES)
        output = replace(arrow.text(column, name), metadata={_WIDTH: str(width)})
        if width < _MAX_TEXT_BYTES:
            return output
        cut = fragment("{} > {}", _length(column), width)
        return replace(output, losses={f"{column.name}: cut at {width} bytes": cut})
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


def record_bytes(fields: list[arrow.Output]) -> int:
    return 1 + sum(int((field.metadata or {}).get(_WIDTH, 24)) for field in fields)
