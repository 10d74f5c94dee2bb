"""Finds the layers in GIS files, folders and zips, and reads their rows."""

import json
import re
import shutil
import struct
import tempfile
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
import pyproj
from pyogrio.errors import DataLayerError, DataSourceError

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.onboarding.names import suggests

_SUFFIXES = (".shp", ".gpkg", ".geojson", ".zip")
_DRIVERS = ("ESRI Shapefile", "GPKG", "GeoJSON")
_MAX_ZIP_DEPTH = 3
_GARBLED = re.compile("\ufffd|[ÃÂ][\x80-\xbf]")
_TYPES = (
    (pa.types.is_integer, "bigint"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time without time zone"),
    (pa.types.is_binary, "bytea"),
    (pa.types.is_nested, "jsonb"),
    (lambda type: pa.types.is_timestamp(type) and type.tz, "timestamp with time zone"),
    (pa.types.is_timestamp, "timestamp without time zone"),
)


@dataclass(frozen=True)
class GisFile:
    path: Path
    #: Where the user has it: the path, through any zips.
    origin: str


def plain_name(name: str) -> str:
    """Lower-case words joined by underscores, short enough for PostgreSQL."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).lower())
    return "_".join(words).encode()[:56].decode(errors="ignore") or "unnamed"


def find_files(path: Path, scratch: Path) -> list[GisFile]:
    if not path.exists():
        raise ConfigError(f"{path} does not exist. Name a GIS file, a zip or a folder.")
    found = list(_walk(path, str(path.resolve()), scratch, 0))
    if not found:
        raise ConfigError(f"{path} holds no .shp, .gpkg or .geojson file. Name one that does.")
    return found


def _walk(path: Path, origin: str, scratch: Path, depth: int) -> Iterator[GisFile]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            inside = file.relative_to(path)
            # macOS adds a `._name.shp` for each member that it zips.
            hidden = any(part.startswith((".", "__MACOSX")) for part in inside.parts)
            if file.is_file() and file.suffix.lower() in _SUFFIXES and not hidden:
                yield from _walk(file, f"{origin}/{inside}", scratch, depth)
    elif path.suffix.lower() == ".zip":
        yield from _walk(_unzip(path, origin, scratch, depth), origin, scratch, depth + 1)
    elif path.suffix.lower() in (*_SUFFIXES, ".json"):
        yield GisFile(path.resolve(), origin)
    else:
        raise ConfigError(f"{origin} is not a .shp, .gpkg, .geojson or .zip file. Name one.")


def _unzip(path: Path, origin: str, scratch: Path, depth: int) -> Path:
    if depth >= _MAX_ZIP_DEPTH:
        raise ConfigError(f"{origin} lies in more than {_MAX_ZIP_DEPTH} zips. Unpack it first.")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > shutil.disk_usage(folder).free:
                raise ConfigError(
                    f"{origin} unpacks to {size / 1e9:,.1f} GB, more than {scratch.parent} has "
                    "free. Set TMPDIR to a larger disk."
                )
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ConfigError(
            f"{origin} cannot be unzipped ({error}). Download it again, or unpack it yourself."
        ) from None
    return folder


@contextmanager
def _reading(file: GisFile) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise ConfigError(
            f"{file.origin} has names that are not UTF-8. Give its encoding, as --encoding cp1252."
        ) from None
    except (DataSourceError, DataLayerError, pa.ArrowException, OSError) as error:
        said = str(error).replace(str(file.path), file.path.name).partition("\n")[0]
        raise ConfigError(
            f"{file.origin} cannot be read: {said.partition('; It might')[0].rstrip('.')}. "
            "Download or export it again."
        ) from None


def _require_whole(file: GisFile) -> None:
    """GDAL reads a shapefile that was cut short as if its last rows did not exist."""
    beside = {p.suffix.lower(): p for p in file.path.parent.iterdir() if p.stem == file.path.stem}
    counts = set()
    for suffix in (".shp", ".shx", ".dbf"):
        if suffix not in beside:
            raise ConfigError(f"{file.origin} has no {suffix} beside it. Copy that too.")
        with beside[suffix].open("rb") as content:
            header = content.read(32).ljust(32, b"\xff")
        size = 2 * int.from_bytes(header[24:28])
        if suffix == ".dbf":
            rows, start, width = struct.unpack_from("<IHH", header, 4)
            size = start + rows * width
            counts.add(rows)
        elif suffix == ".shx":
            counts.add((size - 100) // 8)
        if beside[suffix].stat().st_size < size or len(counts) > 1:
            raise ConfigError(
                f"{file.origin} cannot be read: its {suffix} is cut short or belongs to another "
                "file. Download or export it again."
            )


def _require_features(file: GisFile, features: int) -> None:
    """GDAL passes over a GeoJSON feature whose type is misspelt."""
    with file.path.open("rb") as opened, mmap(opened.fileno(), 0, access=ACCESS_READ) as content:
        present = sum(1 for _ in re.finditer(rb'(?<!\\)"geometry"\s*:', content))
    if present > features:
        raise ConfigError(
            f"{file.origin} has {present:,} geometries, but {features:,} features. Give each "
            'exactly "type": "Feature", and one key "geometry".'
        )


def layer_names(file: GisFile) -> list[str]:
    """Those that have geometries."""
    if file.path.suffix.lower() == ".shp":
        _require_whole(file)
    with _reading(file):
        return [name for name, geometry in pyogrio.list_layers(file.path) if geometry]


@dataclass
class GisLayer:
    file: GisFile
    name: str
    srid: int
    #: As given by the user, who thereby accepts the loss of bytes that are not in it.
    encoding: str | None
    #: PostgreSQL's type by the field's name in the file.
    types: dict[str, str] = field(default_factory=dict)
    #: Whether the features' own numbers are data, and so a field.
    numbered: bool = False
    #: Values with a replacement character, or with UTF-8 read as Latin-1, by field.
    garbled: Counter[str] = field(default_factory=Counter)

    @property
    def origin(self) -> str:
        several = self.file.path.suffix.lower() == ".gpkg"
        return f"{self.file.origin}, layer {self.name}" if several else self.file.origin

    @contextmanager
    def open(self) -> Iterator[tuple[str, pa.RecordBatchReader]]:
        """Gives the name of the geometry column too."""
        with (
            _reading(self.file),
            pyogrio.open_arrow(
                self.file.path,
                layer=self.name,
                encoding=self.encoding if self.file.path.suffix.lower() == ".shp" else None,
                use_pyarrow=True,
                batch_size=2000,
                return_fids=self.numbered,
                # GDAL would take the code 15/03/21 for a date.
                **({"DATE_AS_STRING": "YES"} if "json" in self.file.path.suffix.lower() else {}),
            ) as (meta, reader),
        ):
            yield meta["geometry_name"] or "wkb_geometry", reader

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The fields in the order of `types`, and then the geometry as hexadecimal WKB."""
        with self.open() as (geometry, reader):
            done = 0
            for batch in reader:
                columns = [self._values(name, batch[name], done) for name in self.types]
                shapes = [shape and shape.hex() for shape in batch[geometry].to_pylist()]
                yield from zip(*columns, shapes, strict=True)
                done += batch.num_rows

    def _values(self, name: str, column: pa.Array, done: int) -> list[Any]:
        if self.types[name] == "jsonb":
            return [None if item is None else json.dumps(item) for item in column.to_pylist()]
        if not pa.types.is_string(column.type):
            try:
                return list(column.to_pylist())
            except (OverflowError, ValueError):
                raise ConfigError(
                    f"{self.origin}: {name} has a date outside the years 1 to 9999, after row "
                    f"{done}. Mend or empty it."
                ) from None
        texts, errors = [], "replace" if self.encoding else "strict"
        for row, raw in enumerate(column.view(pa.binary()).to_pylist(), done + 1):
            try:
                texts.append(None if raw is None else raw.decode(errors=errors))
            except UnicodeDecodeError:
                raise ConfigError(
                    f"{self.file.origin}, row {row}: {name} is not UTF-8. Give the file's "
                    "encoding, as --encoding cp1252. If it is UTF-8 that was cut short, --encoding "
                    "utf-8 marks the cuts with \ufffd."
                ) from None
        self.garbled[name] += sum(bool(_GARBLED.search(text)) for text in texts if text)
        return texts


def open_layer(file: GisFile, name: str, srid: int | None, encoding: str | None) -> GisLayer:
    """`srid` serves only where the file has no usable CRS of its own."""
    with _reading(file):
        known = {"encoding": encoding} if file.path.suffix.lower() == ".shp" else {}
        info = pyogrio.read_info(file.path, layer=name, force_total_bounds=True, **known)
    if info["driver"] not in _DRIVERS:
        raise ConfigError(f"{file.origin} is {info['driver']}. Convert it to a GeoPackage.")
    layer = GisLayer(file, name, 0, encoding)
    layer.numbered = _has_own_numbers(layer, info)
    with layer.open() as (geometry, reader):
        layer.types = {
            column.name: next((sql for test, sql in _TYPES if test(column.type)), "text")
            for column in reader.schema
            if column.name != geometry
        }
    if info["driver"] == "GeoJSON" and "geometry" not in layer.types:
        _require_features(file, info["features"])
    code, problem = _own_srid(info)
    layer.srid = code or srid or 0
    if not layer.srid:
        raise ConfigError(f"{file.origin} {problem}. Name its CRS, as --crs EPSG:4674.")
    return layer


def _has_own_numbers(layer: GisLayer, info: dict[str, Any]) -> bool:
    """GDAL takes a GeoPackage's key, or a GeoJSON feature's integer id, for the row's number."""
    column = info["fid_column"]
    if column or info["driver"] != "GeoJSON":
        return bool(column) and column not in info["fields"] and not suggests(column, "row number")
    with replace(layer, numbered=True).open() as (_, reader):
        numbers: list[int] = next((batch[0].to_pylist() for batch in reader), [])
    return numbers != list(range(len(numbers)))


def _own_srid(info: dict[str, Any]) -> tuple[int | None, str]:
    if not info["crs"]:
        return None, "has no CRS (a shapefile keeps it in a .prj file)"
    crs = pyproj.CRS(info["crs"]).to_2d()
    # GeoJSON with no CRS counts as WGS 84, whatever its numbers are.
    if crs.is_geographic and max(map(abs, info["total_bounds"] or [0])) > 360:
        return None, "claims to be in degrees, but its coordinates are not"
    return crs.to_epsg(), f"has a CRS, {crs.name!r}, that matches no EPSG code"
