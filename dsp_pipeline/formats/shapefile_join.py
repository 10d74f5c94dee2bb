"""Joins shapefiles of one layout by copying their records, at a fraction of the cost of GDAL."""

import shutil
import struct
from collections.abc import Sequence
from pathlib import Path

from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats import dbf, shapefile

#: Of the .shp and the .shx: code, length, version and type, the box, and the ranges of Z and M.
_HEADER = struct.Struct("<24s4s8s4d32s")
#: A record's number, or in the .shx its offset, and its length. Lengths count 16-bit words.
_ENTRY = struct.Struct(">2i")
#: Of the .dbf: version and date, the count of records, and the length of the whole header.
_TABLE_HEADER = struct.Struct("<4sIH")
_BUFFER_BYTES = 1 << 20


def join(sources: Sequence[Path], stem: Path) -> None:
    """`sources` are .shp files of ours. Like each of them, the result is split below 2 GB."""
    parts: list[list[Path]] = [[]]
    filled = [0, 0]
    for source in sources:
        sizes = [source.stat().st_size, source.with_suffix(".dbf").stat().st_size]
        filled = [before + size for before, size in zip(filled, sizes, strict=True)]
        if parts[-1] and max(filled) > shapefile.MAX_PART_BYTES:
            parts.append([])
            filled = sizes
        parts[-1].append(source)
    for number, members in enumerate(parts, 1):
        path = stem.with_name(f"{stem.name}{f'_part{number}' if len(parts) > 1 else ''}.shp")
        rows = _join_shapes(members, path)
        _join_tables([m.with_suffix(".dbf") for m in members], path.with_suffix(".dbf"), rows)
        for suffix in ".prj", ".cpg":
            shutil.copyfile(members[0].with_suffix(suffix), path.with_suffix(suffix))


def _join_shapes(sources: list[Path], path: Path) -> int:
    boxes, rows, offset = [], 0, _HEADER.size // 2
    with path.open("wb", _BUFFER_BYTES) as shapes, path.with_suffix(".shx").open("wb") as index:
        shapes.seek(_HEADER.size)
        index.seek(_HEADER.size)
        for source in sources:
            with source.open("rb", _BUFFER_BYTES) as records:
                code, _, kind, *box, ranges = _HEADER.unpack(records.read(_HEADER.size))
                boxes.append(box)
                while entry := records.read(_ENTRY.size):
                    rows, words = rows + 1, _ENTRY.unpack(entry)[1]
                    shapes.write(_ENTRY.pack(rows, words) + records.read(2 * words))
                    index.write(_ENTRY.pack(offset, words))
                    offset += _ENTRY.size // 2 + words
        extent = [pick(box[i] for box in boxes) for i, pick in enumerate((min, min, max, max))]
        for file in shapes, index:
            length = (file.tell() // 2).to_bytes(4, "big")
            file.seek(0)
            file.write(_HEADER.pack(code, length, kind, *extent, ranges))
    return rows


def _join_tables(sources: list[Path], path: Path, rows: int) -> None:
    with sources[0].open("rb") as first:
        version, _, length = _TABLE_HEADER.unpack(first.read(_TABLE_HEADER.size))
        layout = first.read(length - _TABLE_HEADER.size)
    with path.open("wb") as table:
        table.write(_TABLE_HEADER.pack(version, rows, length) + layout + dbf.END_MARK)
        for source in sources:
            with source.open("rb") as records:
                # GDAL widens a field for a value that is longer than it was told.
                if records.read(length)[_TABLE_HEADER.size :] != layout:
                    raise PipelineError(
                        f"{source.name} has wider fields than were measured, so the table gave "
                        "other rows on a second read. Use a stable view."
                    )
                table.seek(-len(dbf.END_MARK), 1)
                shutil.copyfileobj(records, table, _BUFFER_BYTES)
