"""CSV in the layout of GeoServer's WFS output. PostgreSQL writes the text."""

import csv
import io
from contextlib import closing
from pathlib import Path

from psycopg.sql import Composable, Identifier

from dsp_pipeline.formats import values
from dsp_pipeline.formats.cut import Cut, Layer, Written
from dsp_pipeline.formats.halves import Lines, in_halves
from dsp_pipeline.services.catalogue import Column
from dsp_pipeline.services.postgres import copy_out
from dsp_pipeline.services.sql import fragment, statement


def write_csv(cut: Cut, path: Path) -> Written:
    layer, written, header = cut.layer, Written(), io.StringIO()
    csv.writer(header).writerow(["FID", *(column.name for column in layer.columns)])
    with path.open("wb") as file, closing(in_halves(cut, _lines, path.parent)) as batches:
        file.write(header.getvalue().encode())
        for rows in batches:
            # COPY ends a row with LF. Only that one becomes CRLF, never one inside a value.
            file.write(b"\r\n".join([*(row[:-1] for row in rows), b""]))
            written.rows += len(rows)
    return written


def _lines(cut: Cut) -> Lines:
    layer = cut.layer
    query = cut.select([layer.feature_id, *(_cell(layer, column) for column in layer.columns)])
    return copy_out(cut.snapshot.connection, fragment("COPY ({}) TO STDOUT (FORMAT csv)", query))


def _cell(layer: Layer, column: Column) -> Composable:
    if column.base in (*values.GEOMETRIES, *values.TIMESTAMPS):
        return values.as_text(column, whole_seconds=True)
    if column.builtin and not column.is_text and column.base not in ("xml", "char"):
        return Identifier(column.name)
    # COPY would quote an empty string to tell it from NULL.
    text = fragment("nullif({}, '')", values.as_text(column))
    return statement("formats/escape_formula", text=text) if layer.escape_formulas else text
