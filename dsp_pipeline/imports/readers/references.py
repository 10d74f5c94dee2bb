"""Keeps GDAL from following a file to other files or addresses.

GDAL chooses its driver by a file's contents, whatever its name is, and opening is already reading.
"""

import re

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports.datasets import Dataset

_START_BYTES = 1 << 16
#: A file of each suffix must begin like this.
_STARTS = {
    ".gpkg": rb"SQLite format 3\0",
    ".xlsx": rb"PK\x03\x04",
    ".fgb": rb"fgb",
    ".geojson": rb"\{",
    ".json": rb"\{",
    ".tab": rb"(?i)!table",
    ".mif": rb"(?i)version\s",
}
_OTHER_DRIVERS = re.compile(
    rb"(?i)<(OGRVRTDataSource|OGRWFSDataSource|(\w+:)?WFS_Capabilities|VRTDataset|GDAL_WMS)"
    rb'|"gdal_streamed_alg"'
)
_MAPINFO_VIEW = re.compile(rb'(?im)^\s*(open\s+table|create\s+view|file\s+")|\\IsSeamless')
_LINKED_CRS = re.compile(rb'(?i)"crs"\s*:\s*\{.{0,2000}?"type"\s*:\s*"(link|url)', re.DOTALL)


def refuse_references(dataset: Dataset) -> None:
    file = dataset.file
    if file.suffix == ".gdb":
        return
    start = file.start(_START_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    if (
        _OTHER_DRIVERS.search(start)
        or (file.suffix == ".tab" and _MAPINFO_VIEW.search(start))
        or (file.suffix in (".geojson", ".json") and file.contains(_LINKED_CRS))
    ):
        raise ConfigError(
            f"{file.origin} refers to other files or addresses, which are never read. Export its "
            "rows as a GeoPackage, and import that."
        )
    if not re.match(_STARTS.get(file.suffix, b""), start):
        raise ConfigError(
            f"{file.origin} cannot be read: it does not begin as a {file.suffix} file does. "
            "Download or export it again."
        )
