"""Streams an extract as Arrow batches, counting the values that a format cannot hold."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import first_line
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import PipelineError, shorten
from dsp_pipeline.formats import values
from dsp_pipeline.formats.extract import Extract, Written

# Arrow's own allocator keeps tens of megabytes that it has freed.
pa.set_memory_pool(pa.system_memory_pool())


@dataclass(frozen=True)
class FileColumn:
    """One column of a file."""

    name: str
    expression: Composable
    type: pa.DataType
    #: It maps a description of each loss to the test for the rows that suffer it.
    losses: Mapping[str, Composable] = field(default_factory=dict)
    metadata: Mapping[str, str] | None = None


def schema_of(outputs: list[FileColumn]) -> pa.Schema:
    return pa.schema([pa.field(out.name, out.type, metadata=out.metadata) for out in outputs])


def bounded(column: Column, name: str, usable: str, value: str, type: pa.DataType) -> FileColumn:
    """Returns an output that is `value` where `usable` holds, and else NULL with a note.

    Both are SQL in which `{0}` stands for the column.
    """
    source = Identifier(column.name)
    test = fragment(usable, source)
    expression = fragment("CASE WHEN {} THEN {} END", test, fragment(value, source))
    loss = f"{column.name}: out of the format's range, written as NULL"
    return FileColumn(name, expression, type, {loss: fragment("NOT ({})", test)})


def double(column: Column, name: str, usable: str = "true") -> FileColumn:
    if column.base == "numeric":
        usable += " AND ({0} = 0 OR abs({0}) BETWEEN 1e-307 AND 1e308)"
    # Through text, so that the float4 0.1 does not become 0.10000000149.
    value = "{0}::text::float8" if column.base == "float4" else "{0}::float8"
    output = bounded(column, name, usable, value, pa.float64())
    if values.fits_a_double(column):
        return output
    rounded = fragment("({})::text::numeric <> {}", output.expression, Identifier(column.name))
    losses = {**output.losses, f"{column.name}: rounded to the nearest double": rounded}
    return FileColumn(name, output.expression, output.type, losses)


def date(column: Column, name: str) -> FileColumn:
    return bounded(column, name, "{0} BETWEEN '0001-01-01' AND '9999-12-31'", "{0}", pa.date32())


def _losses(outputs: list[FileColumn]) -> dict[str, Composable]:
    return {note: test for output in outputs for note, test in output.losses.items()}


def expressions(outputs: list[FileColumn]) -> list[Composable]:
    """Returns the SQL of the values, followed by that of the tests for losses."""
    tests = (fragment("coalesce({}, false)", test) for test in _losses(outputs).values())
    return [*(output.expression for output in outputs), *tests]


def batches(
    extract: Extract, outputs: list[FileColumn], written: Written, also: Composable | None = None
) -> Iterator[pa.RecordBatch]:
    """Yields Arrow batches, and adds their rows and, at the end, the notes to `written`."""
    losses = _losses(outputs)
    schema = schema_of(outputs)
    lost = Counter[str]()
    if extract.expected_rows > 10_000:
        # Gives back what the files before this one left scattered over the heap.
        pa.default_memory_pool().release_unused()
    read = extract.rows
    if read is None:
        read = extract.snapshot.arrow(extract.select(expressions(outputs), also))
    for batch in read:
        columns = batch.columns
        for note, flags in zip(losses, columns[len(outputs) :], strict=False):
            lost[note] += flags.true_count
        written.rows += batch.num_rows
        extract.on_rows(batch.num_rows)
        yield pa.record_batch(
            [_typed(column, out.type) for column, out in zip(columns, outputs, strict=False)],
            schema=schema,
        )
    written.notes += [counted(note, count) for note, count in lost.items() if count]


def _typed(column: pa.Array, type: pa.DataType) -> pa.Array:
    return column if column.type == type else column.cast(type)


def counted(note: str, rows: int) -> str:
    return f"{note} ({rows} {'row' if rows == 1 else 'rows'})"


def wkb(name: str, geometry: Composable) -> FileColumn:
    return FileColumn(name, fragment("ST_AsBinary({}, 'NDR')", geometry), pa.binary())


def text(column: Column, name: str, whole_seconds: bool = False) -> FileColumn:
    return FileColumn(
        name, fragment("({})::text", values.as_text(column, whole_seconds)), pa.string()
    )


def plain(column: Column, name: str, type: pa.DataType) -> FileColumn:
    return FileColumn(name, Identifier(column.name), type)


def write_with_gdal(
    stream: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path, **options: object
) -> list[str]:
    """Writes the batches, and returns GDAL's warnings.

    They are its only sign of several kinds of loss.
    """
    # Imported here: it loads GDAL, and pandas where that is installed, which CSV does not need.
    import pyogrio

    failures: list[BaseException] = []

    def guarded() -> Iterator[pa.RecordBatch]:
        # An exception does not survive the trip through GDAL's C interface.
        try:
            yield from stream
        except BaseException as error:
            failures.append(error)

    # GDAL would put today's date in the file, and the same rows must give the same bytes.
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": "2000-01-01T00:00:00.000Z"})
    # After a crash the file is written anew, so SQLite need not guard it.
    pyogrio.set_gdal_config_options({"OGR_SQLITE_SYNCHRONOUS": "OFF", "OGR_SQLITE_JOURNAL": "OFF"})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(schema, guarded()), path, **options
            )
        # pyogrio's errors share no base class.
        except Exception as error:
            failures.append(
                PipelineError(
                    f"GDAL could not write the file: {first_line(error)}. Check the free space, "
                    "and any limit on file size, where it is written."
                )
            )
    if failures:
        raise failures[0]
    messages = (shorten(str(w.message)) for w in caught if w.category is RuntimeWarning)
    return [f"GDAL: {message}" for message in dict.fromkeys(messages)][:5]
