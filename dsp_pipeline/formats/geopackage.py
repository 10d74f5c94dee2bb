"""GeoPackage in the layout of the Java download job."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from psycopg.sql import Composable

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats import arrow, values
from dsp_pipeline.formats.completeness import check_geopackage
from dsp_pipeline.formats.extract import Extract, FeatureTable, Written
from dsp_pipeline.formats.geopackage_rows import fill
from dsp_pipeline.formats.names import names_beside

_OWN_COLUMNS = ("fid", "the_geom")
#: A file within both limits is filled through SQLite, from memory.
_FEW_ROWS, _FEW_BYTES = 1500, 4 << 20


@lru_cache
def _columns(columns: tuple[Column, ...]) -> list[arrow.FileColumn]:
    names = names_beside(_OWN_COLUMNS, (column.name for column in columns))
    return list(map(_output, columns, names))


def _outputs(layer: FeatureTable) -> list[arrow.FileColumn]:
    return [*_columns(tuple(layer.attributes)), arrow.wkb("the_geom", layer.geometry)]


def geopackage_columns(layer: FeatureTable) -> list[Composable]:
    """Returns the SQL of the columns to read.

    The last is the box of a geometry that needs no extension, and NULL for any other.
    """
    box = statement("formats/box_if_plain", geometry=layer.geometry)
    return [*arrow.expressions(_outputs(layer)), box]


def write_geopackage(extract: Extract, path: Path) -> Written:
    boxes = None
    if extract.rows is not None and extract.expected_rows <= _FEW_ROWS:
        rows, boxes = _with_boxes(iter(extract.rows))
        extract = replace(extract, rows=rows)
    outputs = _outputs(extract.layer)
    written = Written()
    batches = arrow.batches(extract, outputs, written)
    batches = batches if extract.keeps_undrawn else _drawn(batches, written)
    schema = arrow.schema_of(outputs)
    layer = extract.layer
    if boxes:
        # GDAL takes several times as long to create a GeoPackage as to fill a small one.
        empty, warnings = _empty_geopackage(schema, layer.name, layer.crs.definition)
        path.write_bytes(empty)
        try:
            fill(path, pa.Table.from_batches(batches), boxes)
        except sqlite3.OperationalError as error:
            raise PipelineError(
                f"SQLite could not write the file: {error}. Check the free space, and any limit "
                "on file size, where it is written."
            ) from None
    else:
        warnings = _write_with_gdal(batches, path, schema, layer.name, layer.crs.definition)
    written.notes += warnings
    return written


def _with_boxes(
    rows: Iterator[pa.RecordBatch],
) -> tuple[Iterable[pa.RecordBatch], list[list[float]] | None]:
    """Returns the rows again, with their boxes if they are small and all are plain."""
    held = []
    for batch in rows:
        held.append(batch)
        if batch.columns[-1].null_count or sum(it.nbytes for it in held) > _FEW_BYTES:
            return chain(held, rows), None
    return held, [box for batch in held for box in batch.columns[-1].to_pylist()]


@lru_cache
def _empty_geopackage(schema: pa.Schema, name: str, crs: str | None) -> tuple[bytes, list[str]]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "empty.gpkg")
        warnings = _write_with_gdal([], path, schema, name, crs)
        check_geopackage(path, rows=0)
        return path.read_bytes(), warnings


def _write_with_gdal(
    batches: Iterable[pa.RecordBatch], path: Path, schema: pa.Schema, name: str, crs: str | None
) -> list[str]:
    table = name.replace("-", "_")
    return arrow.write_with_gdal(
        batches,
        schema,
        path,
        driver="GPKG",
        # The two prefixes are reserved by GeoPackage and by SQLite.
        layer=f"t_{table}"
        if table[0].isdigit() or table.startswith(("gpkg", "sqlite_"))
        else table,
        geometry_name="the_geom",
        geometry_type="Unknown",
        crs=crs,
        layer_options={"FID": "fid", "GEOMETRY_NAME": "the_geom", "SPATIAL_INDEX": "NO"},
        # GDAL before 3.7 warns of any later version, which adds nothing that is used here.
        dataset_options={"VERSION": "1.2"},
    )


def _drawn(batches: Iterable[pa.RecordBatch], written: Written) -> Iterator[pa.RecordBatch]:
    skipped = 0
    for batch in batches:
        shapes = batch["the_geom"]
        skipped += shapes.null_count
        yield batch.filter(shapes.is_valid()) if shapes.null_count else batch
    if skipped:
        written.rows -= skipped
        written.notes.append(arrow.counted("no geometry, left out", skipped))


def _output(column: Column, name: str) -> arrow.FileColumn:
    if column.base in values.INTEGERS:
        return arrow.plain(column, name, pa.int64())
    if column.base in values.REALS:
        # SQLite stores NaN as NULL.
        return arrow.double(column, name, usable="{0} <> 'NaN'")
    if column.base in ("bool", "bytea"):
        return arrow.plain(column, name, pa.bool_() if column.base == "bool" else pa.binary())
    return arrow.text(column, name, whole_seconds=True)
