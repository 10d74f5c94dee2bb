"""Shapefiles: one per geometry family, in numbered parts where one would pass 2 GB."""

import csv
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pyarrow as pa
from psycopg.sql import SQL, Composable

from dsp_pipeline.db.postgres import one
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.formats import arrow, dbf
from dsp_pipeline.formats.completeness import check_shapefile
from dsp_pipeline.formats.extract import Extract, Written

#: It limits both the .shp and the .dbf. Many readers hold offsets as signed 32-bit numbers.
MAX_PART_BYTES = 2_000_000_000
#: A shape takes at most this much more than its WKB.
_SHAPE_OVERHEAD = 64
_FILE_OVERHEAD = 10_000


@dataclass(frozen=True)
class _Family:
    name: str
    #: This is the family's number in ST_CollectionExtract.
    number: int
    gdal_type: str
    types: tuple[str, ...]

    def holds(self, geometry: Composable) -> Composable:
        return statement(
            "formats/holds_family", geometry=geometry, number=self.number, types=list(self.types)
        )


_FAMILIES = (
    _Family(
        "polygons", 3, "MultiPolygon", ("Polygon", "MultiPolygon", "CurvePolygon", "MultiSurface")
    ),
    _Family(
        "lines",
        2,
        "MultiLineString",
        ("LineString", "MultiLineString", "CircularString", "CompoundCurve", "MultiCurve"),
    ),
    _Family("points", 1, "MultiPoint", ("Point", "MultiPoint")),
)


def write_zipped_shapefile(extract: Extract, path: Path) -> Written:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        folder = Path(scratch)
        written = write_shapefiles(extract, folder)
        columns = extract.layer.attributes
        with (folder / "fields.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(("field", "column", "type"))
            for field, column in zip(dbf.field_names(columns), columns, strict=True):
                writer.writerow((field, column.name, column.type))
        zip_files({file.name: file for file in folder.iterdir()}, path)
    return written


def zip_files(members: Mapping[str, Path], path: Path) -> None:
    """Writes a zip whose members have a fixed date, so that the same files give the same bytes."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, file in sorted(members.items()):
            large = file.stat().st_size > MAX_PART_BYTES
            with file.open("rb") as content, archive.open(name, "w", force_zip64=large) as member:
                shutil.copyfileobj(content, member, 1 << 20)
            archive.getinfo(name).external_attr = 0o100644 << 16


def write_shapefiles(extract: Extract, folder: Path) -> Written:
    layer = extract.layer
    geometry = extract.layer.geometry
    columns = extract.layer.attributes
    tests = [family.holds(geometry) for family in _FAMILIES]
    shapeless = fragment("NOT ({})", SQL(" OR ").join(tests))
    summary = [
        fragment("count(*)"),
        fragment("count(*) FILTER (WHERE {} AND NOT ST_IsEmpty({}))", shapeless, geometry),
        fragment("count(*) FILTER (WHERE ST_Zmflag({}) > 0)", geometry),
        fragment(
            "bool_and(ST_GeometryType({}) = 'ST_Point') FILTER (WHERE {})", geometry, tests[2]
        ),
        *(fragment("bool_or({})", test) for test in tests),
        *map(dbf.longest, columns),
    ]
    rows, unknown, flattened, single_points, *rest = one(
        extract.snapshot.connection, extract.aggregate(summary)
    )
    families = [family for family, found in zip(_FAMILIES, rest, strict=False) if found]
    fields = list(map(dbf.field, columns, dbf.field_names(columns), rest[len(_FAMILIES) :]))

    written = Written(rows)
    for note, count in (
        ("surface with no shapefile type, written without a shape", unknown),
        ("Z and M dropped", flattened),
    ):
        if count:
            written.notes.append(arrow.counted(note, count))
    for index, family in enumerate(families or _FAMILIES[:1]):
        shape = fragment(
            "ST_CollectionExtract(ST_CurveToLine(ST_Force2D({})), {})", geometry, family.number
        )
        as_points = family.number == 1 and single_points
        shape = shape if as_points else fragment("ST_Multi({})", shape)
        shape = fragment("CASE WHEN {} THEN {} END", family.holds(geometry), shape)
        outputs = [*fields, arrow.wkb("the geometry", shape)]
        # Rows with no shape keep their attributes, in the first file.
        members = fragment("({} OR {})", family.holds(geometry), shapeless if index == 0 else False)
        part = Written()
        written.notes += _write_parts(
            arrow.batches(extract, outputs, part, members if len(families) > 1 else None),
            outputs,
            folder / (f"{layer.name}_{family.name}" if len(families) > 1 else layer.name),
            geometry_type="Point" if as_points else family.gdal_type,
            crs=layer.crs.definition,
        )
        written.notes += part.notes
    return written


def _write_parts(
    batches: Iterable[pa.RecordBatch],
    outputs: list[arrow.FileColumn],
    stem: Path,
    **options: object,
) -> list[str]:
    """Writes a shapefile's parts, and returns notes on what GDAL could not hold.

    The last output is the geometry.
    """
    notes = []
    numbered = _number_parts(batches, dbf.record_bytes(map(dbf.DbfField.of, outputs[:-1])))
    for number, group in groupby(numbered, key=lambda pair: pair[0]):
        if number == 2:
            for file in stem.parent.glob(f"{stem.name}.*"):
                file.rename(file.with_stem(f"{stem.name}_part1"))
        path = stem.with_name(f"{stem.name}{f'_part{number}' if number > 1 else ''}.shp")
        sizes: list[int] = []
        notes += arrow.write_with_gdal(
            _measured(group, sizes),
            arrow.schema_of(outputs),
            path,
            driver="ESRI Shapefile",
            geometry_name=outputs[-1].name,
            encoding="UTF-8",
            layer_options={"DBF_DATE_LAST_UPDATE": "2000-01-01", "DBF_EOF_CHAR": "NO"},
            **options,
        )
        # GDAL would write the end mark after every record, and seek back over it for the next.
        with path.with_suffix(".dbf").open("ab") as table:
            table.write(dbf.END_MARK)
        check_shapefile(path, sum(sizes))
    # Extract text has a note of its own, with a count.
    return [note for note in notes if "has been truncated to" not in note]


def _measured(
    numbered: Iterable[tuple[int, pa.RecordBatch]], sizes: list[int]
) -> Iterator[pa.RecordBatch]:
    for _, batch in numbered:
        sizes.append(batch.num_rows)
        yield batch


def _number_parts(
    batches: Iterable[pa.RecordBatch], record_bytes: int
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Pairs each batch with its part's number, halving those that would overfill a part."""
    number, shapes, records = 1, 0, 0
    room = MAX_PART_BYTES - _FILE_OVERHEAD
    for whole in batches:
        waiting = [whole]
        while waiting:
            batch = waiting.pop()
            rows = batch.num_rows
            size = batch.column(batch.num_columns - 1).nbytes + rows * _SHAPE_OVERHEAD
            if max(shapes + size, records + rows * record_bytes) > room:
                if rows > 1:
                    waiting += [batch[rows // 2 :], batch[: rows // 2]]
                    continue
                if records:
                    number += 1
                shapes = records = 0
            shapes = shapes + size
            records = records + rows * record_bytes
            yield number, batch
