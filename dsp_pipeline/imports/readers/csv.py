"""Reads CSV that has a column of WKT, such as the pipeline's own downloads."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.formats.names import unique_names
from dsp_pipeline.imports.datasets import Dataset
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.spool import Feature, Spool
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.spreadsheets import as_typed

_GEOMETRY = re.compile(
    r"(?is)\s*(?:SRID=([0-9]+);)?\s*((?:(?:MULTI)?(?:POINT|LINESTRING|POLYGON|CURVE|SURFACE)"
    r"|GEOMETRYCOLLECTION|CURVEPOLYGON|COMPOUNDCURVE|CIRCULARSTRING)\s*Z?M?\s*(?:\(|EMPTY).*)"
)
_SAMPLE_ROWS = 100
#: This matches a number as spreadsheets spell it, with a decimal comma or grouped thousands.
_LOCAL_NUMBER = re.compile(r"-?[0-9]+(?:[.,\s][0-9]{3})*(?:[.,][0-9]+)?")
_POINTED_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_FIRST_LINE = "The first line must name the columns: remove any title or other line above them."


def split_wkt(text: str) -> tuple[int | None, str] | None:
    """Splits a geometry into its SRID, if it has one, and its WKT. Other text gives None."""
    match = _GEOMETRY.fullmatch(text)
    return match and (int(match[1] or 0) or None, match[2])


@contextmanager
def _rows(dataset: Dataset, encoding: str | None) -> Iterator[tuple[Iterator[list[str]], str]]:
    """Opens the file, and yields its rows that are not blank together with its separator."""
    csv.field_size_limit(1 << 30)
    origin = dataset.file.origin
    codec = "utf-8-sig" if encoding in (None, "utf-8") else encoding
    with dataset.file.open() as content, io.TextIOWrapper(content, codec, newline="") as text:
        reader = None
        try:
            header = text.readline()
            # Excel's hint, such as "sep=;", is no row.
            if re.fullmatch(r"sep=.\s*", header):
                header = text.readline()
            separator = max(",;\t|", key=header.count)
            is_spaced = header.count(f"{separator} ") == header.count(separator) > 0
            reader = csv.reader(
                chain([header], text), delimiter=separator, skipinitialspace=is_spaced, strict=True
            )
            yield (row for row in reader if any(map(str.strip, row))), separator
        except UnicodeError:
            raise ConfigError(
                f"{origin} is not {encoding or 'UTF-8'}. Give its encoding, as --encoding cp1252, "
                "or utf-16 for what Excel calls Unicode text."
            ) from None
        except csv.Error as error:
            raise ConfigError(
                f"{origin}, line {reader and reader.line_num}: {error}. Mend its quotes, or "
                "download it again if it was cut short."
            ) from None


def find_layers(
    dataset: Dataset, encoding: str | None, folder: Path, progress: Progress
) -> dict[str, Callable[[], ImportLayer]]:
    with _rows(dataset, encoding) as (rows, _):
        header = next(rows, [])
        cells = [cell for row in islice(rows, _SAMPLE_ROWS) for cell in enumerate(row) if cell[1]]
    found = {i for i, it in cells if split_wkt(it)}
    filled = {i for i, _ in cells}
    named = [i for i, name in enumerate(header) if suggests(name, "geometry")]
    if not (
        places := [i for i in named if i in found]
        or sorted(found)
        or [i for i in named if i not in filled]
    ):
        raise ConfigError(
            f"{dataset.file.origin} has no column of WKT. Export it with one, such as "
            '"POLYGON ((...))", and with the names of the columns in its first line.'
        )
    if places[0] >= len(header):
        raise ConfigError(f"{dataset.file.origin} has no name for its WKT. {_FIRST_LINE}")
    return {dataset.stem: partial(_read, dataset, encoding, places[0], folder, progress)}


def _read(
    dataset: Dataset, encoding: str | None, place: int, folder: Path, progress: Progress
) -> ImportLayer:
    origin = dataset.file.origin
    srids = set[int | None]()
    with _rows(dataset, encoding) as (rows, separator):
        header = [name.strip() for name in next(rows)]
        names = unique_names(header)
        # Our own downloads begin so, and put an apostrophe before what looks like a formula.
        is_ours = names[:2] == ["FID", "id"]
        kept = [i for i in range(is_ours, len(names)) if i != place]
        spool = Spool(folder, dict.fromkeys(names[i] for i in kept), is_text=True)
        for number, row in enumerate(rows, 1):
            hint = f" {_FIRST_LINE}" if number == 1 else ""
            if len(row) != len(names):
                raise ConfigError(
                    f"{origin}, row {number}: has {len(row)} values for {len(names)} columns. Put "
                    f"quotes round values that hold the separator, or download it again.{hint}"
                )
            if not (geometry := split_wkt(row[place])) and row[place].strip():
                raise ConfigError(
                    f"{origin}, row {number}: {names[place]} is not WKT. Mend or empty it.{hint}"
                )
            if geometry:
                srids.add(geometry[0])
            values = {names[i]: (as_typed(row[i]) if is_ours else row[i]) or None for i in kept}
            spool.add(Feature(values, geometry and geometry[1]))
    # Spreadsheets save the empty columns to the right of a table, if these were ever formatted.
    for name in (names[i] for i in kept if not header[i] and spool.types[names[i]] is None):
        del spool.types[name]
    if len(srids) > 1:
        raise ConfigError(f"{origin} has geometries of several SRIDs. Export them in one.")
    for name, cell in dict(_doubtful_numbers(spool, separator)).items():
        spool.types[name] = "text"
        progress.warn(
            f"{origin}: {name} stays text, as it has {cell!r}. If that is a number, save the file "
            "with commas between values, decimal points, and no thousands marks."
        )
    crs = next((f"EPSG:{srid}" for srid in srids if srid), None)
    if prj := not crs and dataset.parts.get(".prj"):
        crs = prj.start(10_000).decode("utf-8-sig", "replace")
    return spool.layer(
        name=dataset.stem, origin=origin, progress=progress, crs=crs, dataset=dataset
    )


def _doubtful_numbers(spool: Spool, separator: str) -> Iterator[tuple[str, str]]:
    """Yields each column whose numbers can be read in two ways, with one of them.

    Nothing in a file says whether 1,200 or 1.200 is a little over one or over a thousand.
    """
    sample = [feature.values for feature in islice(spool, _SAMPLE_ROWS)]
    for name, type in spool.types.items():
        cells = [row[name] for row in sample if row[name]]
        odd = [cell for cell in cells if not cell.lstrip("-").isdigit()]
        if not odd or suggests(name, "key") or not all(map(_LOCAL_NUMBER.fullmatch, cells)):
            continue
        if type == "text" and (shown := next((it for it in odd if re.search(r"[,\s]", it)), None)):
            yield name, shown
        # Spreadsheets use semicolons where the comma is the decimal mark.
        elif type != "text" and separator == ";" and all(map(_POINTED_THOUSANDS.fullmatch, odd)):
            yield name, odd[0]
