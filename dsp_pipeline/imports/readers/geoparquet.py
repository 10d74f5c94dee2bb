"""Reads GeoParquet, for which the GDAL that comes with pyogrio has no driver."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.folders_and_zips import File
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.readers.arrow import BATCH_ROWS, ArrowLayer
from dsp_pipeline.imports.readers.gdal import reading
from dsp_pipeline.runtime.progress import Progress

_PARTITION = re.compile(r"(\w+)=(.*)")
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


@dataclass(eq=False, kw_only=True)
class ParquetLayer(ArrowLayer):
    file: File
    columns: list[str]
    #: It holds the values that only the names of the file's folders give, by column.
    partition: dict[str, str | None]

    @contextmanager
    def open(self) -> Iterator[pa.RecordBatchReader]:
        with reading(self.file, self.progress), _opened(self.file) as source:
            fields = (source.schema_arrow.field(name) for name in self.columns)
            schema = pa.schema((field.name, _plain(field.type)) for field in fields)
            batches = source.iter_batches(BATCH_ROWS, columns=self.columns, use_threads=False)
            whole = pa.schema([*(pa.field(name, pa.string()) for name in self.partition), *schema])

            def completed(batch: pa.RecordBatch) -> pa.RecordBatch:
                shared = [pa.repeat(value, len(batch)) for value in self.partition.values()]
                columns = [*shared, *batch.select(self.columns).columns]
                return pa.record_batch(columns, whole.names).cast(whole)

            yield pa.RecordBatchReader.from_batches(whole, map(completed, batches))


def _partition(file: File, stored: list[str]) -> dict[str, str | None]:
    """Returns the values that folders named like `state=SP` give to all rows of a file."""
    folders = filter(None, map(_PARTITION.fullmatch, file.origin.split("/")[:-1]))
    return {
        it[1]: None if it[2] in _NULL_PARTITIONS else unquote(it[2])
        for it in folders
        if it[1] not in stored
    }


def _opened(file: File) -> parquet.ParquetFile:
    """Opens the file so that a row group is not read into memory whole."""
    return parquet.ParquetFile(file.address, buffer_size=1 << 20, pre_buffer=False)


def _plain(type: pa.DataType) -> pa.DataType:
    if isinstance(type, pa.BaseExtensionType):
        return _plain(type.storage_type)
    if pa.types.is_dictionary(type):
        return _plain(type.value_type)
    if pa.types.is_timestamp(type) and type.unit != "ns":
        return pa.timestamp("us", type.tz)
    plain = {pa.large_string(): pa.string(), pa.string_view(): pa.string()}
    return (plain | {pa.large_binary(): pa.binary(), pa.binary_view(): pa.binary()}).get(type, type)


def find_layers(
    dataset: Dataset, encoding: str | None, _: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    file = dataset.file
    with _opened(file) as source:
        names, rows = source.schema_arrow.names, source.metadata.num_rows
        described = (source.metadata.metadata or {}).get(b"geo", b"")
    try:
        geo = json.loads(described)
        geometry = geo["columns"][primary := geo["primary_column"]]
    except (TypeError, ValueError, KeyError):
        raise ConfigError(
            f"{file.origin} names no geometry column. Export it as GeoParquet."
        ) from None
    if geometry.get("encoding") != "WKB":
        raise ConfigError(f"{file.origin} has its geometries as GeoArrow. Export them as WKB.")
    boxes = {path[0] for path in geometry.get("covering", {}).get("bbox", {}).values()}
    crs = geometry.get("crs", "EPSG:4326")
    box = geometry.get("bbox")
    layer = ParquetLayer(
        name=dataset.stem,
        origin=file.origin,
        progress=progress,
        crs=json.dumps(crs) if isinstance(crs, dict) else crs,
        bounds=box and [*box[:2], *box[len(box) // 2 :][:2]],
        count=rows,
        dataset=dataset,
        file=file,
        columns=[*(name for name in names if name != primary and name not in boxes), primary],
        partition=_partition(file, names),
    )
    layer.describe_attributes()
    return {layer.name: lambda: layer}
