"""Copies layers into the temporary table `staged`."""

from decimal import Decimal
from typing import Any

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db import introspection
from dsp_pipeline.db.postgres import Connection, first_line, run
from dsp_pipeline.db.sql import column_list, fragment
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import names, tables
from dsp_pipeline.imports.crs import crs_of
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.imports.tables import columns_of

_NUMBERS = {"bigint", "double precision", "numeric"}
_ROWS_PER_REPORT = 5000


def common_types(
    layers: list[ImportLayer], stored: introspection.Columns, renames: dict[str, str]
) -> dict[str, str]:
    """Returns each column's type.

    A stored column keeps its type or becomes numeric. A new one holds all files' values.
    """
    types = {name: it.type for name, it in stored.items() if name not in tables.OWN_COLUMNS}
    for layer in layers:
        for name, type in columns_of(layer, renames).items():
            both = {types.setdefault(name, type), type}
            is_wider = type == "numeric" or (types[name], type) == ("bigint", "double precision")
            if len(both) > 1 and (name not in stored or (is_wider and both <= _NUMBERS)):
                types[name] = "numeric" if both <= _NUMBERS else "text"
    return types


def definitions(types: dict[str, str]) -> list[Composable]:
    return [fragment("{} {}", Identifier(name), SQL(type)) for name, type in types.items()]


def _holds(stored: str, given: str, value: Any) -> bool:
    """Tells whether a column of the stored type holds a value of another type unchanged.

    PostgreSQL would take 007 for 7, or a time for its date, without a word.
    """
    if value is None or stored == "text":
        return True
    if stored == "double precision" and given in _NUMBERS:
        return bool(Decimal(repr(float(value))) == Decimal(value))
    return stored == "numeric" and given in _NUMBERS


def stage(
    source: Connection,
    layer: ImportLayer,
    shown: str,
    types: dict[str, str],
    renames: dict[str, str],
    options: ImportOptions,
) -> int:
    origin = layer.origin
    rows = 0
    given = columns_of(layer, renames)
    progress = layer.progress
    retyped = {i: name for i, name in enumerate(given) if types[name] != given[name]}
    if not (layer.count or layer.dataset):
        return 0
    crs = crs_of(source, layer, options.srid)
    stored_origin = options.stored_origin(origin)
    columns = column_list([*given, "geom", names.FILE])
    into = fragment("COPY staged ({}) FROM STDIN", columns).as_bytes(source)
    try:
        with source.cursor().copy(into) as copy:
            for *fields, shape in layer.rows():
                rows += 1
                if not rows % _ROWS_PER_REPORT:
                    progress.advance(shown, rows, max(rows, layer.count))
                unfit = (n for i, n in retyped.items() if not _holds(types[n], given[n], fields[i]))
                if name := next(unfit, None):
                    raise ConfigError(
                        f"{origin}, row {rows}, column {name}: is {given[name]}, but {types[name]} "
                        f"in {shown}. Mend it, change the type there, or use --table."
                    )
                copy.write_row([*fields, shape and f"SRID={crs.srid};{shape}", stored_origin])
    except (psycopg.DataError, psycopg.InternalError) as error:
        where = (error.diag.context or f"line {rows}").removeprefix("COPY staged, ")
        raise ConfigError(
            f"{origin}, {where.partition(':')[0].replace('line', 'row', 1)}: {first_line(error)}. "
            "Mend it there."
        ) from None
    if crs.transform_from:
        transform = (
            "UPDATE staged SET geom = ST_Transform(geom, {}::text, {}) WHERE import_file = {}"
        )
        run(source, fragment(transform, crs.transform_from, crs.srid, stored_origin))
    if rows and (absent := ", ".join(name for name in types if name not in (*given, names.KEY))):
        progress.warn(f"{origin} lacks columns of {shown}, which are NULL in its rows: {absent}.")
    for attribute in layer.attributes:
        if attribute.inexact:
            progress.warn(f"{origin}: {attribute.loss}")
    return rows
