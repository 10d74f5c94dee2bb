"""Tells whether a file is whole. On a full disk, GDAL can end without an error and leave less.

Each check reads as little as its format allows, and raises `IncompleteFileError`.
"""

import sqlite3
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa

from dsp_pipeline.errors import PipelineError

#: It holds a file's first bytes, and its size.
Start = tuple[bytes, int]
START_BYTES = 32


class IncompleteFileError(PipelineError):
    def __init__(self, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"the file is not whole: {cause}. Check the free space, and any limit on file size, "
            "where it is written."
        )


def start_of(path: Path) -> Start:
    with path.open("rb") as file:
        return file.read(START_BYTES), path.stat().st_size


def shapefile_records(parts: Mapping[str, Start]) -> int:
    """Counts the records, if the headers agree with the sizes and each other. Keys are suffixes."""
    counts = set[int]()
    for suffix in ".shp", ".shx", ".dbf":
        if suffix not in parts:
            raise IncompleteFileError(f"it has no {suffix} beside it")
        header = parts[suffix][0].ljust(START_BYTES, b"\xff")
        size = parts[suffix][1]
        declared = 2 * int.from_bytes(header[24:28])
        if suffix == ".dbf":
            records, header_bytes, record_bytes = struct.unpack_from("<IHH", header, 4)
            declared = header_bytes + records * record_bytes
            counts.add(records)
        elif int.from_bytes(header[:4]) != 9994:
            raise IncompleteFileError(f"its {suffix} is not a shapefile's")
        elif suffix == ".shx":
            counts.add((declared - 100) // 8)
        if size < declared or len(counts) > 1:
            raise IncompleteFileError(f"its {suffix} is cut short or belongs to another file")
    return counts.pop()


def check_shapefile(shp: Path, rows: int) -> None:
    parts = {file.suffix: start_of(file) for file in shp.parent.iterdir() if file.stem == shp.stem}
    _require_rows(shapefile_records(parts), rows)
    prj = shp.with_suffix(".prj")
    wkt = prj.read_bytes() if prj.exists() else b"[]"
    if not wkt or wkt.count(b"[") != wkt.count(b"]") or parts.get(".cpg") != (b"UTF-8", 5):
        raise IncompleteFileError("its .prj or .cpg is cut short")


def check_zipped_shapefile(path: Path, rows: int) -> None:
    shapefiles: dict[str, dict[str, Start]] = {}
    with _opening(), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as content:
                name = Path(member.filename)
                start = content.read(START_BYTES)
            shapefiles.setdefault(name.stem, {})[name.suffix] = start, member.file_size
    records = sum(shapefile_records(parts) for parts in shapefiles.values() if ".shp" in parts)
    # A collection is in the file of each geometry family that it has a part for.
    _require_rows(min(records, rows), rows)


def check_geopackage(path: Path, rows: int) -> None:
    address = f"{path.resolve().as_uri()}?immutable=1"
    with _opening(), closing(sqlite3.connect(address, uri=True)) as package:
        [(table,)] = package.execute("SELECT table_name FROM gpkg_contents")
        quoted = table.replace('"', '""')
        [(found,)] = package.execute(f'SELECT count(*) FROM "{quoted}"')
        [(declared,)] = package.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
    if path.stat().st_size < declared:
        raise IncompleteFileError("its last page is cut short")
    _require_rows(found, rows)


def check_geoparquet(path: Path, rows: int) -> None:
    from pyarrow import parquet

    with _opening():
        _require_rows(parquet.read_metadata(path).num_rows, rows)


def check_csv(path: Path, rows: int) -> None:
    # A value may hold line breaks of its own.
    _require_rows(min(_count_lines(path, ending=b"\r\n") - 1, rows), rows)


def check_geojson(path: Path, rows: int) -> None:
    _require_rows(_count_lines(path, ending=b"\n]}\n") - 2, rows)


def _count_lines(path: Path, ending: bytes) -> int:
    with path.open("rb") as file:
        lines = sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))
        file.seek(max(0, file.tell() - len(ending)))
        if file.read() != ending:
            raise IncompleteFileError("its last line is cut short")
    return lines


def _require_rows(found: int, expected: int) -> None:
    if found != expected:
        raise IncompleteFileError(f"it holds {found:,} rows, not {expected:,}")


@contextmanager
def _opening() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, zipfile.BadZipFile, zlib.error, pa.ArrowException, ValueError) as error:
        raise IncompleteFileError(f"it does not open ({error})") from None
