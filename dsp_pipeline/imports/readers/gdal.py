"""Reads the layers of a dataset through GDAL, and notes whatever does not arrive exactly."""

import re
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from dsp_pipeline.imports.readers.arrow import BATCH_ROWS, WITH_ZONE, ArrowLayer
from dsp_pipeline.imports.readers.geojson import LOST_IDS, count_losses
from dsp_pipeline.imports.readers.pages import is_short_geojson, require_all_pages
from dsp_pipeline.imports.readers.references import refuse_references
from dsp_pipeline.imports.stored_values import Dbf, GeoPackageTable
from dsp_pipeline.runtime.progress import Progress

_DRIVERS = ("ESRI Shapefile", "GPKG", "GeoJSON", "OpenFileGDB", "FlatGeobuf", "MapInfo File")
_ZONE = r"(Z|[-+]\d\d:\d\d)$"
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
                encoding=_dbf_encoding(self.dataset, self.encoding),
                use_pyarrow=True,
                batch_size=BATCH_ROWS,
                return_fids=self.numbered,
                datetime_as_string=self.has_spelled_times,
                **options,
            ) as (_, reader),
        ):
            yield reader


def _dbf_encoding(dataset: Dataset, given: str | None) -> str | None:
    """Returns the encoding that GDAL must be told, which it takes only for a shapefile."""
    if not dataset.is_shapefile:
        return None
    # GDAL reads the "ANSI" of a .dbf as Latin-1, which lacks the quotes and dashes of cp1252.
    is_ansi = ".cpg" not in dataset.parts and dataset.parts[".dbf"].start(30)[29:] == b"\x57"
    return given or ("cp1252" if is_ansi else None)


def _open_layer(dataset: Dataset, name: str, encoding: str | None, progress: Progress) -> GdalLayer:
    file = dataset.file
    with reading(file, progress):
        known = _dbf_encoding(dataset, encoding)
        info = pyogrio.read_info(file.address, name, known, force_total_bounds=True)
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
            layer.stored = Dbf(dataset.parts[".dbf"], layer.attributes)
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
            attribute.type = "text" if False in are_zoned[attribute.name] else WITH_ZONE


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
