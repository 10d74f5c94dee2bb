"""Sorts files into those that hold layers, their companions, and those that are skipped."""

import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.folders_and_zips import (
    ARCHIVES,
    File,
    files_in,
    is_hidden,
    on_disk,
    take_out,
)
from dsp_pipeline.runtime.progress import Progress

#: If one layer comes in several formats, the first of these is imported.
SUFFIXES = (
    ".gpkg",
    ".shp",
    ".geojson",
    ".json",
    ".gdb",
    ".fgb",
    ".parquet",
    ".geoparquet",
    ".gml",
    ".tab",
    ".mif",
    ".kml",
    ".xlsx",
    ".csv",
)
PARTS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".gpkg": (".gpkg-wal",),
    ".gml": (".xsd",),
    ".tab": (".dat", ".map", ".id", ".dbf"),
    ".mif": (".mid",),
    ".xlsx": (".prj",),
    ".csv": (".prj",),
}
_KINDS = (
    "a shapefile, GeoPackage, GeoJSON, geodatabase, FlatGeobuf, GeoParquet, GML, MapInfo, KML, "
    "CSV or Excel file"
)
#: In a folder or a zip, such a file may be anything.
_DOUBTFUL = (".json", ".csv", ".xlsx", ".parquet", ".tab", ".kml")
#: These are not read from within a zip.
_NEED_THE_DISK = (".parquet", ".geoparquet", ".tab", ".mif", ".xlsx")
#: GIS programs leave these indexes, styles and metadata beside a file. They hold no rows.
_SIDECARS = re.compile(r"\.(sbn|sbx|qix|fix|qmd|qpj|qml|sld|cst|idm|ind|gpkg-shm|xml|gfs|csvt)")
#: A hidden folder is named once, not file by file.
_HIDDEN_FOLDER = re.compile(r"((?:^|/)\.[^/]+)/.*")
#: Every geodatabase has this table. Its other files lie beside it.
_GEODATABASE = "/a00000001.gdbtable"


@dataclass(frozen=True, eq=False)
class Dataset:
    """A file that holds layers, or the folder of a geodatabase."""

    file: File
    #: It holds a shapefile's other parts, or a GeoPackage's latest edits, by suffix.
    parts: dict[str, File] = field(default_factory=dict)
    #: If it is true, a file that turns out to hold no layer is skipped with a warning.
    is_doubtful: bool = False

    @property
    def is_shapefile(self) -> bool:
        return self.file.suffix == ".shp"

    @property
    def stem(self) -> str:
        """Returns the name without its suffix.

        A KMZ gives its own, as its file is always doc.kml.
        """
        path = PurePosixPath(self.file.origin)
        return next((it for it in path.parents if it.suffix.lower() == ".kmz"), path).stem


def find_datasets(path: Path, origin: str, scratch: Path, progress: Progress) -> list[Dataset]:
    """Returns the datasets in a file, a zip or a folder, and warns of the files that it skips.

    `origin` is where the user has it: the full path, or the address that it came from.
    """
    if not path.exists():
        raise ConfigError(f"{path} does not exist. Name a GIS file, a zip, a folder or an address.")
    if not path.is_dir() and path.suffix.lower() not in ARCHIVES:
        return [_single_file(path, origin, scratch)]

    skipped: list[str] = []
    files = list(files_in(path, origin, scratch, skipped.append))
    visible = [file for file in files if not is_hidden(file.origin.removeprefix(origin))]
    geodatabases = _geodatabase_folders(visible)

    datasets = _file_datasets(visible, files, scratch, is_kmz=path.suffix.lower() == ".kmz")
    for folder in geodatabases:
        datasets.append(_geodatabase(folder, files, scratch))

    for file in _unused_files(files, datasets, geodatabases):
        inside = file.origin.removeprefix(f"{origin}/")
        skipped.append(_HIDDEN_FOLDER.sub(r"\1", inside))
    skipped_names = ", ".join(dict.fromkeys(skipped))

    shown = path if origin == str(path.resolve()) else origin
    if not datasets:
        others = f", only {skipped_names[:400]}" if skipped_names else ""
        raise ConfigError(f"{shown} holds no GIS file{others}. Name {_KINDS}.")
    if skipped_names:
        progress.warn(
            f"Skipped in {shown}: {skipped_names}. Only GIS files are imported, and nothing that "
            "is hidden or in a linked folder."
        )
    return datasets


def _single_file(path: Path, origin: str, scratch: Path) -> Dataset:
    """Returns the dataset of a file that the user has named, with the parts that lie beside it."""
    resolved = path.resolve()
    if not origin.endswith(resolved.suffix):
        origin = f"{origin}/{path.name}"
    if path.suffix.lower() not in SUFFIXES:
        raise ConfigError(f"{origin} is not {_KINDS}, nor a zip. Name one.")
    without_suffix = origin.removesuffix(resolved.suffix)
    namesakes = [
        on_disk(other, without_suffix + other.suffix)
        for other in resolved.parent.iterdir()
        if other.stem == resolved.stem and other.is_file()
    ]
    return _dataset(on_disk(path, origin), namesakes, scratch, is_doubtful=False)


def _file_datasets(
    visible: list[File], files: list[File], scratch: Path, is_kmz: bool
) -> list[Dataset]:
    """Returns a dataset for each visible file of a known format, with its parts among `files`."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[file.without_suffix].append(file)
    datasets = []
    for file in visible:
        if file.suffix in SUFFIXES:
            is_doubtful = file.suffix in _DOUBTFUL and not is_kmz
            datasets.append(_dataset(file, namesakes[file.without_suffix], scratch, is_doubtful))
    return datasets


def _geodatabase_folders(files: list[File]) -> list[str]:
    return [
        file.origin.removesuffix(_GEODATABASE)
        for file in files
        if file.origin.endswith(_GEODATABASE)
    ]


def _unused_files(
    files: list[File], datasets: list[Dataset], geodatabases: list[str]
) -> list[File]:
    """Returns the files that are neither a part of a dataset nor a sidecar of one."""
    used: set[str] = set()
    # A sidecar is named either roads.shp.xml or roads.qix.
    sidecar_names: set[str] = set()
    for dataset in datasets:
        used.add(dataset.file.origin)
        used.update(part.origin for part in dataset.parts.values())
        sidecar_names.update([dataset.file.origin, dataset.file.without_suffix])
    unused = []
    for file in files:
        is_sidecar = _SIDECARS.fullmatch(file.suffix) and file.without_suffix in sidecar_names
        is_in_geodatabase = file.origin.rpartition("/")[0] in geodatabases
        if not (file.origin in used or is_sidecar or is_in_geodatabase):
            unused.append(file)
    return unused


def _dataset(file: File, namesakes: list[File], scratch: Path, is_doubtful: bool) -> Dataset:
    parts = {it.suffix: it for it in namesakes if it.suffix in PARTS.get(file.suffix, ())}
    # Inside a zip, SQLite overlooks the edits in a -wal file.
    needs_disk = file.is_zipped and (".gpkg-wal" in parts or file.suffix in _NEED_THE_DISK)
    if needs_disk or not all(it.address for it in (file, *parts.values())):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        file = take_out(file, folder)
        parts = {s: take_out(it, folder) for s, it in parts.items()}
    return Dataset(file, parts, is_doubtful)


def _geodatabase(origin: str, files: list[File], scratch: Path) -> Dataset:
    """Gathers a geodatabase's files in a folder whose name ends in .gdb.

    GDAL knows one by that suffix, which it need not have in a zip.
    """
    folder = Path(tempfile.mkdtemp(".gdb", dir=scratch))
    for file in (it for it in files if it.origin.rpartition("/")[0] == origin):
        if file.address and not file.is_zipped:
            (folder / PurePosixPath(file.origin).name).symlink_to(file.address)
        else:
            take_out(file, folder)
    return Dataset(
        on_disk(folder, origin if origin.lower().endswith(".gdb") else f"{origin}/data.gdb")
    )
