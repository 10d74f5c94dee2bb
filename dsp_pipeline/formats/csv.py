"""CSV in the layout of GeoServer's WFS output. PostgreSQL spells the values."""

import csv
import io
from contextlib import closing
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
    written = Written()
    header = io.StringIO()
    csv.writer(header).writerow(["FID", *(column.name for column in extract.layer.columns)])
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        if extract.rows is not None:
            for batch in extract.rows:
                file.write(_end_to_end(batch.column(0)))
                written.rows += len(batch)
            return written
        with closing(read_in_parallel(extract, _lines, path.parent)) as batches:
            for rows in batches:
                # COPY ends a row with LF. Only that one becomes CRLF, never one inside a value.
                file.write(b"\r\n".join([*(row[:-1] for row in rows), b""]))
                written.rows += len(rows)
    return written


def csv_cells(layer: FeatureTable) -> list[Composable]:
    """Returns the SQL of each cell of a row, as text."""
    return [layer.feature_id, *(_cell(layer, column) for column in layer.columns)]


def csv_lines(cells: pa.RecordBatch) -> pa.RecordBatch:
    """Joins each row's cells into the line that COPY gives. Arrow's writer would quote them all."""
    from pyarrow import compute

    pieces = []
    for column in cells.columns:
        needs_quotes = compute.match_substring_regex(column, '[,"\r\n]|^$')
        if not needs_quotes.true_count:
            pieces += [column, ","]
            continue
        if compute.match_substring_regex(column, '"').true_count:
            column = compute.replace_substring(column, '"', '""')
        quote = compute.if_else(needs_quotes, '"', "")
        pieces += [quote, column, quote, ","]
    pieces[-1] = "\r\n"
    lines = compute.binary_join_element_wise(*pieces, "", null_handling="replace")
    return pa.record_batch([lines], ["line"])


def _end_to_end(lines: pa.StringArray) -> pa.Buffer:
    """Returns the lines as one text. It needs no copy, since Arrow keeps them so."""
    _, offsets, text = lines.buffers()
    starts = memoryview(offsets).cast("i")
    return text[starts[lines.offset] : starts[lines.offset + len(lines)]]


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
