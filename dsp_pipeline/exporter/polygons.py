"""Writes the exporter's shapefiles of polygons, with the bytes that GDAL would write.

GDAL itself would not fit the exporter's 200 MB: pyogrio loads pandas and geopandas with it. Here a
record is also spelt only once, for its map's file and for the merged one.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path
from typing import Any

from dsp_pipeline.formats import dbf, shapefile

_POLYGON = 5
#: A record is a shape, its box, and its row of the .dbf.
Record = tuple[bytes, Sequence[float], bytes]


def _cell(field: dbf.DbfField) -> Callable[[Any], bytes]:
    width = field.width
    if field.kind == "C":
        return lambda text: (
            (text or "").encode()[:width].decode(errors="ignore").encode().ljust(width)
        )
    pattern = f"%{width}.{field.decimals}f" if field.decimals else f"%{width}d"
    null = b"*" * width
    return lambda number: null if number is None else (pattern % number).encode()[:width]


def records(fields: list[dbf.DbfField], columns: list[list[Any]]) -> Iterator[Record]:
    """Yields a record for each row.

    `columns` holds each field's values, then the four sides of the box, then multipolygons as WKB.
    """
    *values, west, south, east, north, outlines = columns
    rows = zip(
        *(map(_cell(field), its) for field, its in zip(fields, values, strict=True)), strict=True
    )
    for wkb, box, cells in zip(
        outlines, zip(west, south, east, north, strict=True), rows, strict=True
    ):
        yield _shape(wkb, box), box, b" " + b"".join(cells)


def _shape(wkb: bytes, box: Sequence[float]) -> bytes:
    """Turns a multipolygon in little-endian WKB into a shape, whose points have the same bytes."""
    rings = []
    at = 9
    for _ in range(int.from_bytes(wkb[5:9], "little")):
        count = int.from_bytes(wkb[at + 5 : at + 9], "little")
        at = at + 9
        for _ in range(count):
            end = at + 4 + 16 * int.from_bytes(wkb[at : at + 4], "little")
            rings.append(wkb[at + 4 : end])
            at = end
    *starts, points = accumulate((len(ring) // 16 for ring in rings), initial=0)
    head = struct.pack(f"<i4d2i{len(starts)}i", _POLYGON, *box, len(starts), points, *starts)
    return head + b"".join(rings)


class PolygonWriter:
    """Writes a shapefile, and goes on in a numbered part where a file would pass 2 GB."""

    def __init__(self, stem: Path, fields: list[dbf.DbfField], prj: str) -> None:
        self._stem = stem
        self._fields = fields
        self._prj = prj
        self._parts = 0
        self._files = ExitStack()
        self._begin_part()

    def _path(self, part: int, suffix: str) -> Path:
        return self._stem.with_name(f"{self._stem.name}{f'_part{part}' if part else ''}{suffix}")

    def _begin_part(self) -> None:
        self._path(self._parts, ".prj").write_text(self._prj, encoding="utf-8")
        self._path(self._parts, ".cpg").write_text("UTF-8", encoding="utf-8")
        paths = (self._path(self._parts, suffix) for suffix in (".shp", ".shx", ".dbf"))
        self._shp, self._shx, self._dbf = (self._files.enter_context(p.open("wb")) for p in paths)
        self._rows = 0
        self._box = list[float]()
        self._write_headers()
        self._shp_bytes = self._shp.tell()
        self._dbf_bytes = self._dbf.tell() + len(dbf.END_MARK)

    def _write_headers(self) -> None:
        for file in self._shp, self._shx:
            words = file.tell() // 2
            file.seek(0)
            file.write(struct.pack(">i20xi", 9994, words))
            box = self._box or [0, 0, 0, 0]
            file.write(struct.pack("<2i4d32x", 1000, _POLYGON, *box))
        self._dbf.seek(0)
        self._dbf.write(dbf.header(self._fields, self._rows))

    def append(self, record: Record) -> None:
        shape, box, row = record
        filled = max(self._shp_bytes + 8 + len(shape), self._dbf_bytes + len(row))
        if self._rows and filled > shapefile.MAX_PART_BYTES:
            self.close()
            if not self._parts:
                for suffix in (".shp", ".shx", ".dbf", ".prj", ".cpg"):
                    self._path(0, suffix).rename(self._path(1, suffix))
            self._parts = max(self._parts, 1) + 1
            self._begin_part()
        self._rows += 1
        self._shx.write(struct.pack(">2i", self._shp_bytes // 2, len(shape) // 2))
        self._shp_bytes += self._shp.write(struct.pack(">2i", self._rows, len(shape) // 2) + shape)
        self._dbf_bytes += self._dbf.write(row)
        west, south, east, north = self._box or box
        self._box = [min(west, box[0]), min(south, box[1]), max(east, box[2]), max(north, box[3])]

    def close(self) -> None:
        with self._files:
            self._dbf.write(dbf.END_MARK)
            self._write_headers()
