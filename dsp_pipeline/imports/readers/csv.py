"""Reads tables of CSV or Excel that have WKT, WKB, or a longitude and a latitude.

GDAL's driver for CSV is not used, as it drops surplus values and a row that is cut short, unsaid.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, islice, product
from pathlib import Path
from typing import IO, Any

import pyogrio
import shapely

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.folders_and_zips import MAX_ROW_MB, unpacked_size
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.options import LAYER
from dsp_pipeline.imports.readers.references import refuse_references
from dsp_pipeline.imports.spool import Feature, Spool
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.spreadsheets import as_typed

_WKT = re.compile(
    r"(?is)\s*(?:SRID=([0-9]+);)?\s*((?:(?:MULTI)?(?:POINT|LINESTRING|POLYGON|CURVE|SURFACE)"
    r"|GEOMETRYCOLLECTION|CURVEPOLYGON|COMPOUNDCURVE|CIRCULARSTRING)\s*Z?M?\s*(?:\(|EMPTY).*)"
)
#: No geometry with a point in it is shorter, so a shorter number is a code.
_WKB = re.compile(r"(?i)(?:\\x)?(0[01][0-9a-f]{40,})")
#: This matches a point or several, as WKT or as little-endian WKB.
_POINTS = re.compile(r"(?i)(MULTI)?POINT|010[14]")
_AXES = re.compile(r"(?i)lon|lng|long|longitud|longitude"), re.compile(r"(?i)lat|latitud|latitude")
_SAMPLE_ROWS = 100
#: GDAL holds a sheet in memory whole.
_MAX_EXCEL_MB = 200
_FIRST_LINE = "The first line must name the columns: remove any title or other line above them."

#: It yields a table's rows that are not blank, beginning with the header.
Rows = Callable[[], Iterator[list[Any]]]


def split_wkt(text: str) -> tuple[int | None, str] | None:
    """Splits a geometry into its SRID, if it has one, and its WKT. Other text gives None."""
    match = _WKT.fullmatch(text)
    return match and (int(match[1] or 0) or None, match[2])


def _geometry(cell: Any) -> tuple[int | None, str] | None:
    """Returns the SRID and the shape in a cell of WKT or hexadecimal WKB, or else None."""
    if match := _WKB.fullmatch(str(cell)):
        with suppress(NotImplementedError, shapely.errors.GEOSException):
            shape = shapely.from_wkb(match[1])
            return int(shapely.get_srid(shape)) or None, shapely.to_wkb(shape, hex=True)
    return split_wkt(str(cell))


def _lines(text: IO[str], origin: str) -> Iterator[str]:
    limit = MAX_ROW_MB * 1_000_000
    while line := text.readline(limit):
        if len(line) == limit:
            raise ConfigError(f"{origin} has a line of over {MAX_ROW_MB} MB. Export it again.")
        yield line


def _csv_rows(dataset: Dataset, encoding: str | None) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_ROW_MB * 1_000_000)
    origin = dataset.file.origin
    codec = "utf-8-sig" if encoding in (None, "utf-8") else encoding
    with dataset.file.open() as content, io.TextIOWrapper(content, codec, newline="") as text:
        try:
            first = list(islice(dropwhile(str.isspace, _lines(text, origin)), 2)) or [""]
            filled = [line for line in first if not line.isspace()]
            # Commas come last, as they are common within headings, numbers and WKT.
            separator = next((it for it in "\t;|" if all(it in line for line in filled)), ",")
            # Excel's hint, such as "sep=;", is no row.
            if hint := re.fullmatch(r"sep=(.)\s*", first[0]):
                separator, first = hint[1], first[1:] or [""]
            is_spaced = first[0].count(f"{separator} ") == first[0].count(separator) > 0
            reader = csv.reader(
                chain(first, _lines(text, origin)),
                delimiter=separator,
                skipinitialspace=is_spaced,
                strict=True,
            )
            yield from (row for row in reader if any(map(str.strip, row)))
        except UnicodeError:
            raise ConfigError(
                f"{origin} is not {encoding or 'UTF-8'}. Give its encoding, as --encoding cp1252, "
                "or utf-16 for what Excel calls Unicode text."
            ) from None
        except csv.Error as error:
            raise ConfigError(
                f"{origin}, line {reader.line_num}: {error}. Mend its quotes, or download it again "
                "if it was cut short."
            ) from None


def _sheet_rows(address: str, sheet: str) -> Iterator[list[Any]]:
    table = pyogrio.read_arrow(address, layer=sheet, HEADERS="FORCE")[1]
    yield table.column_names
    for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
        if any(cell not in (None, "") for cell in row):
            yield ["" if cell is None else cell for cell in row]


def find_layers(
    dataset: Dataset, encoding: str | None, folder: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    rows = partial(_csv_rows, dataset, encoding)
    origin = dataset.file.origin
    if not _geometry_columns(islice(rows(), _SAMPLE_ROWS)):
        raise ConfigError(
            f"{origin} has no column of WKT or WKB, nor two named longitude and latitude. Export "
            f'it with one, such as "POLYGON ((...))". {_FIRST_LINE}'
        )
    return {dataset.stem: partial(_read, rows, dataset.stem, origin, dataset, folder, progress)}


def find_sheets(
    dataset: Dataset, _: str | None, folder: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    """Returns an opener for each sheet that has geometries, and warns of the others."""
    file = dataset.file
    refuse_references(dataset)
    if unpacked_size(file) > _MAX_EXCEL_MB * 1e6:
        raise ConfigError(f"{file.origin} is over {_MAX_EXCEL_MB} MB unpacked. Save it as CSV.")
    sheets = [name for name, _ in pyogrio.list_layers(file.address)]
    found: dict[str, Callable[[], ImportLayer]] = {}
    for sheet in sheets:
        rows = partial(_sheet_rows, file.address, sheet)
        name = sheet if len(sheets) > 1 else dataset.stem
        origin = file.origin + LAYER + name
        if _geometry_columns(rows()):
            found[name] = partial(_read, rows, name, origin, dataset, folder, progress)
        else:
            progress.warn(f"{origin} has no geometries, and is passed over. {_FIRST_LINE}")
    return found


def _geometry_columns(rows: Iterator[list[Any]]) -> list[list[int]]:
    """Returns the best places of the geometry. Each is a column, or a longitude and a latitude.

    An outline is better than a point, and then a column that is named like a geometry is better.
    """
    header = [name.strip() for name in next(rows, [])]
    named = {i for i, name in enumerate(header) if suggests(name, "geometry")}
    empty = set(named)
    ranks = dict[int, tuple[bool, bool]]()
    for row in rows:
        empty -= {i for i in empty if row[i : i + 1] != [""]}
        for i, cell in enumerate(row):
            if not ranks.get(i, (False,))[0] and (geometry := _geometry(cell)):
                ranks[i] = not _POINTS.match(geometry[1]), i in named
    if ranks:
        return [[i] for i, rank in ranks.items() if rank == max(ranks.values())]
    axes = [[i for i, name in enumerate(header) if it.fullmatch(name)] for it in _AXES]
    return [list(pair) for pair in product(*axes)] or [[i] for i in sorted(empty)[:1]]


def _shape(cells: list[Any]) -> tuple[int | None, str] | None:
    """Returns the SRID and the shape in a row's cells of geometry, or None if they hold none."""
    if len(cells) == 1:
        return _geometry(cells[0])
    with suppress(ValueError):
        # No number of degrees is as large as a thousand, so a comma is the decimal mark.
        longitude, latitude = (float(str(it).replace(",", ".")) for it in cells)
        if abs(longitude) <= 360 and abs(latitude) <= 90:
            return None, f"POINT ({longitude} {latitude})"
    return None


def _read(
    rows: Rows, name: str, origin: str, dataset: Dataset, folder: Path, progress: Progress
) -> ImportLayer:
    places, *others = _geometry_columns(rows())
    header = [name.strip() for name in next(rows())]
    if not all(i < len(header) and header[i] and not _geometry(header[i]) for i in places):
        raise ConfigError(f"{origin} has no name for its geometry. {_FIRST_LINE}")
    names = unique_names(header)
    drawn = " and ".join(names[i] for i in places)
    if others:
        raise ConfigError(
            f"{origin} has geometries in {drawn}, and in column {others[0][0] + 1} too. Name only "
            "the right one `geometry`, or remove the other."
        )
    # Our own downloads begin so, and put an apostrophe before what looks like a formula.
    is_text = dataset.file.suffix == ".csv"
    is_ours = is_text and names[:2] == ["FID", "id"]
    kept = [i for i in range(is_ours, len(names)) if [i] != places]
    spool = Spool(folder, dict.fromkeys(names[i] for i in kept), is_text)
    srids = set[int | None]()
    for number, row in enumerate(islice(rows(), 1, None), 1):
        hint = "" if srids else f" {_FIRST_LINE}"
        if len(row) != len(names):
            raise ConfigError(
                f"{origin}, row {number}: has {len(row)} values for {len(names)} columns. Put "
                f"quotes round values that hold the separator, or download it again.{hint}"
            )
        cells = [row[i] for i in places]
        if geometry := _shape(cells):
            srids.add(geometry[0])
        elif any(str(cell).strip() for cell in cells):
            raise ConfigError(
                f"{origin}, row {number}: there is no WKT, WKB or place in degrees in {drawn}."
                f"{hint or ' Mend or empty it.'}"
            )
        values = {names[i]: as_typed(row[i]) if is_ours else row[i] for i in kept}
        filled = {name: value for name, value in values.items() if value != ""}
        spool.add(Feature(filled, geometry and geometry[1]))
    # Spreadsheets save the empty columns to the right of a table, if these were ever formatted.
    for column in (names[i] for i in kept if not header[i] and spool.types[names[i]] is None):
        del spool.types[column]
    if is_ours:
        spool.doubts.clear()
    if len(srids) > 1:
        raise ConfigError(f"{origin} has geometries of several SRIDs. Export them in one.")
    crs = next((f"EPSG:{srid}" for srid in srids if srid), None)
    if prj := not crs and dataset.parts.get(".prj"):
        crs = prj.start(10_000).decode("utf-8-sig", "replace")
    return spool.layer(name=name, origin=origin, progress=progress, crs=crs, dataset=dataset)
