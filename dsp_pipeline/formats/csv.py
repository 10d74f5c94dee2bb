"""CSV in the layout of GeoServer's WFS output. PostgreSQL writes the text."""

import csv
import io
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow as pa
from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import copy_out
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.formats import values
from dsp_pipeline.formats.extract import Extract, FeatureTable, Written
from dsp_pipeline.formats.parallel_read import Lines, read_in_parallel


def write_csv(extract: Extract, path: Path) -> Written:
    layer = extract.layer
    written = Written()
    header = io.StringIO()
    csv.writer(header).writerow(["FID", *(column.name for column in layer.columns)])
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        if extract.rows is not None:
            file.writelines(_spelled(batch) for batch in extract.rows.to_batches())
            return Written(extract.rows.num_rows)
        with closing(read_in_parallel(extract, _lines, path.parent)) as batches:
            for rows in batches:
                # COPY ends a row with LF. Only that one becomes CRLF, never one inside a value.
                file.write(b"\r\n".join([*(row[:-1] for row in rows), b""]))
                written.rows += len(rows)
    return written


def csv_cells(layer: FeatureTable) -> list[Composable]:
    """Returns the SQL of each cell of a row, as text."""
    return [layer.feature_id, *(_cell(layer, column) for column in layer.columns)]


def _spelled(cells: pa.RecordBatch) -> memoryview:
    """Returns the same CSV text as COPY gives. Arrow's own CSV writer would quote every cell."""
    from pyarrow import compute

    join = partial(compute.binary_join_element_wise, null_handling="replace")
    columns = []
    for column in cells.columns:
        needs_quotes = compute.match_substring_regex(column, '[,"\r\n]|^$')
        if needs_quotes.true_count:
            quoted = join('"', compute.replace_substring(column, '"', '""'), '"', "")
            column = compute.if_else(needs_quotes, quoted, column)
        columns.append(column)
    lines = join(join(*columns, ","), "\r\n", "")
    return memoryview(
        compute.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
    )


def _lines(extract: Extract) -> Lines:
    query = extract.select(csv_cells(extract.layer))
    return copy_out(
        extract.snapshot.connection, fragment("COPY ({}) TO STDOUT (FORMAT csv)", query)
    )


def _cell(layer: FeatureTable, column: Column) -> Composable:
    if column.base in (*values.GEOMETRIES, *values.TIMESTAMPS):
        return values.as_text(column, whole_seconds=True)
    if column.builtin and not column.is_text and column.base not in ("xml", "char"):
        return values.printed(Identifier(column.name))
    # COPY would quote an empty string to tell it from NULL.
    text = fragment("nullif({}, '')", values.as_text(column))
    return statement("formats/escape_formula", text=text) if layer.escape_formulas else text
