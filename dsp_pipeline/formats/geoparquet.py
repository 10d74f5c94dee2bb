"""GeoParquet 1.1, with a bbox column that lets readers skip row groups."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from psycopg.sql import Composable

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.db.postgres import one
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.formats import arrow, values
from dsp_pipeline.formats.extract import Extract, FeatureTable, Written
from dsp_pipeline.formats.names import names_beside

RowGroups = Callable[[Iterable[pa.RecordBatch]], Iterator[pa.Table]]
_ROW_GROUP_BYTES = 8 << 20
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_BBOX = pa.struct([(corner, pa.float64()) for corner in _CORNERS])
_PLAIN = {
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "bool": pa.bool_(),
    "bytea": pa.binary(),
}


def attribute_names(layer: FeatureTable) -> list[str]:
    return names_beside(("geometry", "bbox"), (column.name for column in layer.attributes))


def _outputs(layer: FeatureTable) -> list[arrow.FileColumn]:
    """Returns the outputs: the attributes, the geometry, and the four corners of its box."""
    shape = fragment("ST_CurveToLine({})", layer.geometry)
    return [
        *map(_output, layer.attributes, attribute_names(layer)),
        arrow.wkb("geometry", shape),
        *(arrow.FileColumn("", fragment(f"ST_{c}({{}})", shape), pa.float64()) for c in _CORNERS),
    ]


def geoparquet_columns(layer: FeatureTable) -> list[Composable]:
    return arrow.expressions(_outputs(layer))


def write_geoparquet(extract: Extract, path: Path, row_groups: RowGroups | None = None) -> Written:
    # Imported here, as every run that never writes Parquet would pay for it in memory.
    from pyarrow import parquet

    outputs = _outputs(extract.layer)
    written = Written()
    schema = arrow.schema_of(outputs[:-4]).append(pa.field("bbox", _BBOX))
    schema = schema.with_metadata({"geo": json.dumps(_metadata(extract))})

    def with_bbox(batch: pa.RecordBatch) -> pa.RecordBatch:
        *columns, xmin, ymin, xmax, ymax = batch.columns
        box = pa.StructArray.from_arrays([xmin, ymin, xmax, ymax], _CORNERS, mask=xmin.is_null())
        return pa.record_batch([*columns, box], schema=schema)

    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        batches = map(with_bbox, arrow.batches(extract, outputs, written))
        for group in (row_groups or _small_row_groups)(batches):
            writer.write_table(group)
    return written


def _small_row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group: list[pa.RecordBatch] = []
    for batch in batches:
        group.append(batch)
        if sum(held.nbytes for held in group) >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(group)
            group = []
    if group:
        yield pa.Table.from_batches(group)


def _output(column: Column, name: str) -> arrow.FileColumn:
    if column.base in _PLAIN:
        return arrow.plain(column, name, _PLAIN[column.base])
    if column.base == "date":
        return arrow.date(column, name)
    if column.base in values.TIMESTAMPS:
        usable = "{0} >= '0001-01-01' AND {0} < '10000-01-01'"
        return arrow.bounded(column, name, usable, "{0}::timestamptz", pa.timestamp("us", "UTC"))
    if column.base == "numeric" and not column.modifiers:
        return arrow.double(column, name)
    if column.base == "numeric":
        digits, scale = map(int, column.modifiers)
        if 0 <= scale <= digits <= 38:
            decimal = pa.decimal128(digits, scale)
            return arrow.bounded(column, name, "{0} <> 'NaN'", "{0}::text", decimal)
    return arrow.text(column, name)


def _metadata(extract: Extract) -> dict[str, Any]:
    summary = [
        "array_agg(DISTINCT substr(ST_GeometryType(ST_CurveToLine({0})), 4) "
        "|| CASE WHEN ST_Zmflag({0}) >= 2 THEN ' Z' ELSE '' END) FILTER (WHERE {0} IS NOT NULL)",
        *(f"{corner[1:]}(ST_{corner}({{0}}))" for corner in _CORNERS),
    ]
    query = extract.aggregate([fragment(part, extract.layer.geometry) for part in summary])
    types, *bounds = one(extract.snapshot.connection, query)
    column = {
        "encoding": "WKB",
        "geometry_types": sorted(types or []),
        "crs": _projjson(extract.layer.crs.definition),
        "covering": {"bbox": {corner: ["bbox", corner] for corner in _CORNERS}},
    }
    if None not in bounds:
        column["bbox"] = bounds
    return {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}


@cache
def _projjson(definition: str | None) -> dict[str, Any] | None:
    from pyproj import CRS

    return CRS(definition).to_json_dict() if definition else None
