"""Fills an empty GeoPackage through SQLite, with the same values that GDAL would store."""

import sqlite3
import struct
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

#: A geometry's header holds "GP", the version, the flags and the CRS. A box may follow.
_HEADER = struct.Struct("<2sBBi")
_BOX = struct.Struct("<4d")
_LITTLE_ENDIAN, _HAS_BOX = 0b01, 0b10
_WKB_OF_A_POINT = b"\x01\x01\x00\x00\x00"
_MAX_VALUES = 999


def fill(path: Path, rows: pa.Table, boxes: list[list[float]]) -> None:
    """Adds the rows to the empty GeoPackage at `path`.

    The last column is WKB. A box is the least and greatest x, and then those of y.
    """
    with closing(sqlite3.connect(path)) as package:
        # After a crash the file is written anew, so SQLite need not guard it.
        package.execute("PRAGMA journal_mode = OFF")
        package.execute("PRAGMA synchronous = OFF")
        [(table, crs)] = package.execute("SELECT table_name, srs_id FROM gpkg_contents")
        bare = _HEADER.pack(b"GP", 0, _LITTLE_ENDIAN, crs)
        boxed = _HEADER.pack(b"GP", 0, _LITTLE_ENDIAN | _HAS_BOX, crs)
        *attributes, shapes = (column.to_pylist() for column in rows.columns)
        geometries = (
            bare + wkb if wkb.startswith(_WKB_OF_A_POINT) else boxed + _BOX.pack(*box) + wkb
            for wkb, box in zip(shapes, boxes, strict=True)
        )
        insert = (
            f"INSERT INTO {_quoted(table)} ({', '.join(map(_quoted, rows.column_names))}) VALUES "
        )
        places = f"({', '.join('?' * rows.num_columns)})"
        records = zip(*attributes, geometries, strict=True)
        west, east, south, north = zip(*boxes, strict=True)
        with package:
            # Many rows to a statement, as each statement hands the interpreter to the uploads.
            while some := list(islice(records, max(1, _MAX_VALUES // rows.num_columns))):
                package.execute(insert + ", ".join([places] * len(some)), list(chain(*some)))
            package.execute(
                "UPDATE gpkg_contents SET min_x = ?, max_x = ?, min_y = ?, max_y = ?",
                (min(west), max(east), min(south), max(north)),
            )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
