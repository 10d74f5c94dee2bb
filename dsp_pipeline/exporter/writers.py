"""Writes an export's files. Rows come sorted by map, so one read serves a whole format."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import isal_zlib
from psycopg.sql import SQL, Identifier
from pyproj import CRS
from stream_zip import ZIP_32, ZIP_64, stream_zip

from dsp_pipeline.db.postgres import copy_out
from dsp_pipeline.db.snapshot import Snapshot
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import PipelineError
from dsp_pipeline.exporter.folder import EXPORTED_IDS, MERGE, map_name
from dsp_pipeline.exporter.polygons import PolygonWriter, records
from dsp_pipeline.exporter.results import MAP, Request, ResultsTable
from dsp_pipeline.exporter.validation import Validation
from dsp_pipeline.formats import arrow, dbf, geojson
from dsp_pipeline.formats.extract import Extract, Written
from dsp_pipeline.runtime.progress import Progress

Append = Callable[[Any], object]
_ZIP_DATE = datetime(1980, 1, 1, tzinfo=UTC)


def _by_map(batches: Iterable[Any], counts: Iterable[int]) -> Iterator[Iterator[Any]]:
    """Cuts batches of rows into runs of these lengths. Each must be used up before the next."""
    remaining = filter(len, batches)
    rest = list[Any]()

    def take(rows: int) -> Iterator[Any]:
        nonlocal rest
        while rows:
            rest = rest if len(rest) else next(remaining, [])
            if not len(rest):
                raise _changed()
            part = rest[:rows]
            rest = rest[rows:]
            rows -= len(part)
            yield part

    yield from map(take, counts)
    if len(rest) or next(remaining, None) is not None:
        raise _changed()


def zip_quickly(files: list[Path], path: Path) -> None:
    """Writes a zip with ISA-L.

    That deflates several times as fast as zlib, but its bytes depend on the processor.
    """
    method = ZIP_32 if sum(file.stat().st_size for file in files) < 4e9 else ZIP_64
    members = ((file.name, _ZIP_DATE, 0o100644, method, _blocks(file)) for file in sorted(files))
    deflate: Any = partial(isal_zlib.compressobj, 1, wbits=-15)
    with path.open("wb") as archive:
        archive.writelines(stream_zip(members, get_compressobj=deflate, extended_timestamps=False))


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, 1 << 20), b"")


def _changed() -> PipelineError:
    return PipelineError("converter.table gave other rows on a second read. Use a stable view.")


class ExportFiles:
    def __init__(
        self,
        snapshot: Snapshot,
        results: ResultsTable,
        request: Request,
        validation: Validation,
        folder: Path,
        progress: Progress,
    ) -> None:
        self._results = results
        self._request = request
        self._validation = validation
        self._folder = folder
        self._progress = progress
        self._stop = threading.Event()
        layer = results.layer(request, validation.ids)
        self._extract = Extract(snapshot, layer, SQL("true"), grouped_by=(MAP,))
        self._merged = folder / MERGE / request.inference_id
        self._maps = [folder / name / name for name in map(map_name, validation.maps)]
        fields = layer.attributes
        self._outputs = list(map(dbf.field, fields, (f.name for f in fields), validation.widths))

    def write(self) -> list[str]:
        """Writes the files, and returns notes on what the shapefiles could not hold."""
        if self._request.merged:
            self._merged.parent.mkdir()
        if self._request.per_map:
            for stem in self._maps:
                stem.parent.mkdir()
        with self._extract.snapshot.joined() as other, ThreadPoolExecutor(1) as pool:
            try:
                spelling = pool.submit(self._write_geojson, replace(self._extract, snapshot=other))
                notes = self._write_shapefiles()
                if self._request.merged:
                    self._zip()
                self._write_ids()
                spelling.result()
            finally:
                self._stop.set()
        return list(dict.fromkeys(notes))

    def _write_geojson(self, extract: Extract) -> None:
        native = self._results.converter.geojson_crs == "native"
        srid = extract.layer.crs.srid if native else geojson.WGS_84

        def opened(stack: ExitStack, stem: Path) -> Append:
            return stack.enter_context(
                geojson.collection(stem.with_name(f"{stem.name}.geojson"), srid)
            )

        with closing(geojson.features(extract, srid)) as features:
            self._write_by_map(features, opened)

    def _write_by_map(
        self, batches: Iterable[Any], opened: Callable[[ExitStack, Path], Append]
    ) -> None:
        """Appends each batch of rows to its map's file and to the merged one."""
        with ExitStack() as whole:
            merged = [opened(whole, self._merged)] if self._request.merged else []
            runs = _by_map(batches, self._validation.maps.values())
            for done, (run, stem) in enumerate(zip(runs, self._maps, strict=True), 1):
                with ExitStack() as part:
                    files = list(merged)
                    if self._request.per_map:
                        files.append(opened(part, stem))
                    for rows in run:
                        if self._stop.is_set():
                            return
                        for append in files:
                            append(rows)
                self._progress.advance("maps", done, len(self._maps))

    def _write_shapefiles(self) -> list[str]:
        written = Written()
        layer = self._extract.layer
        fields = list(map(dbf.DbfField.of, self._outputs))
        prj = CRS(layer.crs.definition).to_wkt("WKT1_ESRI")
        corners = (
            fragment(f"ST_{c}({{}})", layer.geometry) for c in ("XMin", "YMin", "XMax", "YMax")
        )
        outputs = [
            *self._outputs,
            *(arrow.FileColumn("", corner, pa.float64()) for corner in corners),
        ]
        outputs.append(arrow.wkb("", fragment("ST_Multi(ST_ForcePolygonCW({}))", layer.geometry)))

        def opened(stack: ExitStack, stem: Path) -> Append:
            writer = stack.enter_context(closing(PolygonWriter(stem, fields, prj)))
            return lambda batch: list(map(writer.append, batch))

        batches = arrow.batches(self._extract, outputs, written)
        self._write_by_map(
            (list(records(fields, [c.to_pylist() for c in b.columns])) for b in batches), opened
        )
        return written.notes

    def _zip(self) -> None:
        files = [file for file in self._merged.parent.iterdir() if file.suffix != ".geojson"]
        zip_quickly(files, self._merged.with_name(f"{self._merged.name}.zip"))

    def _write_ids(self) -> None:
        results, extract = self._results, self._extract
        copy = statement(
            "exporter/copy_exported_ids",
            id=Identifier(results.id.name),
            batch=Identifier(results.batch.name),
            rows=extract.layer.table,
        )
        with (self._folder / EXPORTED_IDS).open("wb") as file:
            for lines in copy_out(extract.snapshot.connection, copy):
                file.write(b"".join(lines))
