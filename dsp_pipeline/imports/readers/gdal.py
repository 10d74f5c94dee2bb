"""Reads the layers of a dataset through GDAL, and notes whatever does not arrive exactly."""

import json
import re
import struct
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
from ijson import JSONError
from pyogrio.errors import DataLayerError, DataSourceError

from dsp_pipeline.db.postgres import first_line
from dsp_pipeline.errors import ConfigError, shorten
from dsp_pipeline.formats.completeness import (
    START_BYTES,
    IncompleteFileError,
    shapefile_records,
    start_of,
)
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.folders_and_zips import File
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.options import LAYER
from dsp_pipeline.imports.readers.geojson import LOST_IDS, count_losses
from dsp_pipeline.imports.readers.pages import is_short_geojson, require_all_pages
from dsp_pipeline.imports.readers.references import refuse_references
from dsp_pipeline.imports.stored_values import Attribute, Dbf, GeoPackageTable
from dsp_pipeline.runtime.progress import Progress

_DRIVERS = ("ESRI Shapefile", "GPKG", "GeoJSON", "OpenFileGDB", "FlatGeobuf", "MapInfo File")
BATCH_ROWS = 2000
_WITH_ZONE = "timestamp with time zone"
_ZONE = r"(Z|[-+]\d\d:\d\d)$"
_TYPES = (
    (pa.types.is_integer, "bigint"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_decimal, "numeric"),
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time without time zone"),
    (pa.types.is_binary, "bytea"),
    (pa.types.is_nested, "jsonb"),
    (lambda type: pa.types.is_timestamp(type) and type.tz, _WITH_ZONE),
    (pa.types.is_timestamp, "timestamp without time zone"),
)
#: These warnings tell of what is reported with its column and its count anyway, or do not apply to
#: Arrow's batches.
_NEEDLESS_WARNINGS = re.compile(
    r"parsed incompletely|Measured \(M\) geometry|Invalid content for record|Non-conformant content"
    r"|winding order|Integer values probably|integer overflow|WAL-enabled database"
    r"|Field format .* not supported|geometry column .* ignored"
)
_MAX_WARNINGS = 5


@contextmanager
def reading(file: File, progress: Progress) -> Iterator[None]:
    """Turns GDAL's errors and warnings into messages that name the file."""
    heard: set[str] = set()

    def plain(message: object) -> str:
        said = str(message).replace(file.address, file.origin.rpartition("/")[2])
        return shorten(said.partition("\n")[0].partition("; It might")[0].rstrip("."))

    def pass_on(message: object, *_: object, **__: object) -> None:
        said = plain(message)
        if len(heard) < _MAX_WARNINGS and not (said in heard or _NEEDLESS_WARNINGS.search(said)):
            heard.add(said)
            progress.warn(f"{file.origin}: {said}.")

    try:
        with warnings.catch_warnings(action="always", category=RuntimeWarning):
            warnings.showwarning = pass_on
            yield
    except UnicodeDecodeError:
        raise ConfigError(
            f"{file.origin} has names that are not UTF-8. Give its encoding, as --encoding cp1252."
        ) from None
    except IncompleteFileError as error:
        raise ConfigError(
            f"{file.origin} cannot be read: {error.cause}. Copy or download all its parts again."
        ) from None
    except (DataSourceError, DataLayerError, pa.ArrowException, OSError) as error:
        raise ConfigError(
            f"{file.origin} cannot be read: {plain(error)}. Download or export it again."
        ) from None


def find_layers(
    dataset: Dataset, encoding: str | None, _: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    """Returns an opener for each layer that has geometries, and warns of the others."""
    file = dataset.file
    refuse_references(dataset)
    if dataset.is_shapefile:
        # GDAL reads a shapefile that was cut short as if its last rows did not exist.
        parts = file, *dataset.parts.values()
        shapefile_records({it.suffix: (it.start(START_BYTES), it.size) for it in parts})
    if file.suffix == ".mif":
        _require_whole_mif(dataset)
    if file.suffix == ".gdb":
        _require_whole_tables(Path(file.address))
    layers = pyogrio.list_layers(file.address)
    if dataset.is_doubtful:
        _require_known_driver(file, pyogrio.read_info(file.address, layer=0))
    others = ", ".join(name for name, geometry in layers if not geometry)
    if others or not len(layers):
        progress.warn(f"{file.origin}: {others or 'it'} has no geometries, and is passed over.")
    return {
        name: partial(_open_layer, dataset, name, encoding, progress)
        for name, geometry in layers
        if geometry
    }


def _require_whole_tables(geodatabase: Path) -> None:
    """Raises if a table is shorter than its header implies. GDAL would take it for empty."""
    for file in geodatabase.glob("*.gdbtabl[ex]"):
        header, size = start_of(file)
        blocks, offset_bytes, declared = struct.unpack("<4xI4xI8xQ", header.ljust(32, b"\xff"))
        if size < (declared if file.suffix == ".gdbtable" else 16 + 1024 * blocks * offset_bytes):
            raise IncompleteFileError(f"its {file.name} is cut short")


def _require_whole_mif(dataset: Dataset) -> None:
    """Raises if a .mif was cut short. It has no count of its own, but its .mid has a line a row."""
    if not (mid := dataset.parts.get(".mid")):
        raise IncompleteFileError("it has no .mid beside it")
    with mid.open() as content:
        lines = sum(1 for line in content if line.strip())
    described = pyogrio.read_info(dataset.file.address, force_feature_count=True)
    with dataset.file.open() as content:
        content.seek(max(dataset.file.size - 1, 0))
        is_ended = content.read() in (b"\n", b"\r", b")")
    if not is_ended or (len(described["fields"]) > 1 and lines != described["features"]):
        raise IncompleteFileError("it or its .mid is cut short")


def _require_known_driver(file: File, info: dict[str, Any]) -> None:
    if info["driver"] not in _DRIVERS:
        raise ConfigError(f"{file.origin} is {info['driver']}. Convert it to a GeoPackage.")


@dataclass(eq=False, kw_only=True)
class ArrowLayer(ImportLayer):
    stored: Dbf | GeoPackageTable | None = None
    #: It is true if `count` is exact, so that fewer rows mean a file that was cut short.
    is_counted: bool = False

    @abstractmethod
    def open(self) -> AbstractContextManager[pa.RecordBatchReader]:
        """Opens a reader of Arrow batches, whose last column is the geometry."""

    def describe_attributes(self) -> None:
        with self.open() as reader:
            for position, column in enumerate(list(reader.schema)[:-1]):
                type = next((sql for test, sql in _TYPES if test(column.type)), "text")
                self.attributes.append(Attribute(column.name, type, position))

    def rows(self) -> Iterator[list[Any]]:
        reread = {i: it for i, it in enumerate(self.attributes) if it.position is None}
        texts = self.stored.rows() if self.stored else iter(())
        done = 0
        with self.open() as reader:
            for batch in reader:
                values = [self._values(attribute, batch, done) for attribute in self.attributes]
                values.append([shape and shape.hex() for shape in batch.columns[-1].to_pylist()])
                for row in map(list, zip(*values, strict=True)):
                    if reread:
                        for index, text in zip(reread, next(texts), strict=True):
                            row[index] = reread[index].value_of(text)
                    yield row
                done += batch.num_rows
        if self.is_counted and done < self.count:
            raise ConfigError(
                f"{self.origin} ends after {done:,} of its {self.count:,} rows. Download or "
                "export it again."
            )

    def _values(self, attribute: Attribute, batch: pa.RecordBatch, done: int) -> list[Any]:
        if attribute.position is None:
            return [None] * batch.num_rows
        column = batch[attribute.position]
        if attribute.type == "jsonb":
            return [
                None if item is None else json.dumps(item, default=str)
                for item in column.to_pylist()
            ]
        if getattr(column.type, "unit", None) == "ns":
            column = _in_microseconds(column, attribute)
        if not pa.types.is_string(column.type):
            try:
                return _python_values(column)
            except (OverflowError, ValueError):
                raise ConfigError(
                    f"{self.origin}: {attribute.name} has a date outside the years 1 to 9999, "
                    f"after row {done}. Mend or empty it."
                ) from None
        texts = []
        errors = "replace" if self.encoding else "strict"
        # GDAL converts any other text, but MapInfo's only if the file names its character set.
        is_mapinfo = self.dataset and self.dataset.file.suffix in (".tab", ".mif")
        encoding = (is_mapinfo and self.encoding) or "utf-8"
        for row, raw in enumerate(column.view(pa.binary()).to_pylist(), done + 1):
            try:
                text = None if raw is None else raw.decode(encoding, errors)
            except UnicodeDecodeError:
                raise ConfigError(
                    f"{self.origin}, row {row}: {attribute.name} is not UTF-8. Give the file's "
                    "encoding, as --encoding cp1252. If it is UTF-8 that was cut short, "
                    "--encoding utf-8 marks the cuts with \ufffd."
                ) from None
            texts.append(attribute.value_of(text) if text and not text.isascii() else text)
        return texts


def _in_microseconds(column: pa.Array, attribute: Attribute) -> pa.Array:
    """Cuts times to microseconds, the finest that PostgreSQL keeps, and counts those it changes."""
    type = pa.time64("us") if pa.types.is_time(column.type) else pa.duration("us")
    type = pa.timestamp("us", column.type.tz) if pa.types.is_timestamp(column.type) else type
    cut = column.cast(type, safe=False)
    if len(finer := column.filter(pc.not_equal(column, cut.cast(column.type)))):
        attribute.inexact += len(finer)
        attribute.example = finer[:1].cast(pa.string())[0].as_py()
        attribute.is_cut = True
    return cut


def _python_values(column: pa.Array) -> list[Any]:
    """Returns the column's values, with timestamps as text.

    Making a datetime of each takes longer than all the other columns.
    """
    if not pa.types.is_timestamp(column.type):
        return list(column.to_pylist())
    times = column.cast(pa.timestamp(column.type.unit))
    # Raises for a year that a datetime cannot have.
    pc.min_max(times).as_py()
    spelled = pc.replace_substring(times.cast(pa.timestamp("us")).cast(pa.string()), ".000000", "")
    zone = "+00:00" if column.type.tz else ""
    return list(pc.binary_join_element_wise(spelled, zone, "").to_pylist())


@dataclass(eq=False, kw_only=True)
class GdalLayer(ArrowLayer):
    dataset: Dataset
    #: This is what GDAL says of the layer.
    info: dict[str, Any]
    #: It is true if the features' own numbers are data, and so become an attribute.
    numbered: bool = False
    #: It is true if times are read as text, which alone keeps each one's own time zone.
    has_spelled_times: bool = False

    @contextmanager
    def open(self) -> Iterator[pa.RecordBatchReader]:
        options = {}
        if self.info["driver"] == "GeoJSON":
            # GDAL would take the code 15/03/21 for a date.
            options["DATE_AS_STRING"] = "YES"
        with (
            reading(self.dataset.file, self.progress),
            pyogrio.open_arrow(
                self.dataset.file.address,
                layer=self.name,
                encoding=self.encoding if self.dataset.is_shapefile else None,
                use_pyarrow=True,
                batch_size=BATCH_ROWS,
                return_fids=self.numbered,
                datetime_as_string=self.has_spelled_times,
                **options,
            ) as (_, reader),
        ):
            yield reader


def _open_layer(dataset: Dataset, name: str, encoding: str | None, progress: Progress) -> GdalLayer:
    file = dataset.file
    with reading(file, progress):
        known = {"encoding": encoding} if dataset.is_shapefile else {}
        info = pyogrio.read_info(file.address, layer=name, force_total_bounds=True, **known)
    _require_known_driver(file, info)
    layer = GdalLayer(
        name=name,
        origin=file.origin + LAYER + name if file.suffix in (".gpkg", ".gdb") else file.origin,
        progress=progress,
        crs=info["crs"],
        bounds=info["total_bounds"],
        count=max(info["features"], 0),
        is_counted=info["driver"] in ("FlatGeobuf", "OpenFileGDB", "MapInfo File"),
        dataset=dataset,
        encoding=encoding,
        info=info,
    )
    layer.numbered = _has_own_numbers(layer)
    layer.describe_attributes()
    with reading(file, progress):
        if dataset.is_shapefile:
            layer.stored = Dbf(dataset, encoding, layer.attributes)
        elif info["driver"] == "GPKG":
            layer.stored = GeoPackageTable(file.address, info, layer.attributes)
        elif info["driver"] == "GeoJSON":
            _check_geojson(layer)
        else:
            _keep_time_zones(layer)
    return layer


def _keep_time_zones(layer: GdalLayer) -> None:
    """Gives each column of times a type that holds their zones, or text if only some have one."""
    times = [it for it in layer.attributes if it.type.startswith("timestamp")]
    if not times:
        return
    layer.has_spelled_times = True
    are_zoned: dict[str, set[bool]] = {it.name: set() for it in times}
    with layer.open() as reader:
        for batch in reader:
            for name, seen in are_zoned.items():
                zoned = pc.match_substring_regex(batch[name].drop_null(), _ZONE)
                seen.update(zoned.unique().to_pylist())
    for attribute in times:
        if True in are_zoned[attribute.name]:
            attribute.type = "text" if False in are_zoned[attribute.name] else _WITH_ZONE


def _check_geojson(layer: GdalLayer) -> None:
    types = {it.name: it.type for it in layer.attributes}
    read = layer.info["features"]
    try:
        features, losses = count_losses(layer.dataset.file, types)
        require_all_pages(layer.origin, is_short_geojson(layer.dataset.file, read))
    except JSONError as error:
        raise ConfigError(
            f"{layer.origin} is faulty JSON, so it cannot be shown to arrive whole: "
            f"{first_line(error).rstrip('.')}. Mend it, or export it again. JSON has null in "
            "place of NaN, and no comma before a closing bracket."
        ) from None
    if features > read:
        raise ConfigError(
            f"{layer.origin} has {features:,} geometries, but {read:,} features. Give each "
            'exactly "type": "Feature".'
        )
    lost_ids = losses.pop(LOST_IDS, 0)
    if losses:
        listed = "; ".join(f"{count:,} values of {loss}" for loss, count in losses.items())
        raise ConfigError(
            f"{layer.origin} cannot be read exactly: {listed}. Mend such positions, and put such "
            "values in quotes, or export it as a GeoPackage."
        )
    if lost_ids:
        # Servers add such ids to every feature, and no property or shape is wrong without them.
        layer.progress.warn(f"{layer.origin}: {lost_ids:,} values of {LOST_IDS}.")


def _has_own_numbers(layer: GdalLayer) -> bool:
    """Tells whether the features' numbers are data.

    GDAL takes a GeoPackage's key, or a GeoJSON feature's integer id, for the row's number.
    """
    column = layer.info["fid_column"]
    fields = layer.info["fields"]
    if column or layer.info["driver"] != "GeoJSON":
        # Other layers refer to a row by its OBJECTID, which ArcGIS never gives out twice.
        is_lasting = column.upper() == "OBJECTID" or not suggests(column, "row number")
        return bool(column) and column not in fields and is_lasting
    with replace(layer, numbered=True).open() as reader:
        numbers: list[int] = next((batch[0].to_pylist() for batch in reader), [])
    return numbers != list(range(len(numbers)))
