"""Writes an export's files. Rows come sorted by map, so one read serves a whole format."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from psycopg.sql import SQL, Identifier

from dsp_pipeline.errors import PipelineError
from dsp_pipeline.formats import arrow, dbf, geojson, shapefile
from dsp_pipeline.formats.cut import Cut, Written
from dsp_pipeline.formats.shapefile_join import join
from dsp_pipeline.inference.folder import EXPORTED_IDS, MERGE, map_name
from dsp_pipeline.inference.results import MAP, Request, Results
from dsp_pipeline.inference.survey import Survey
from dsp_pipeline.services.postgres import copy_out
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.snapshot import Snapshot
from dsp_pipeline.services.sql import fragment

#: GDAL reads meaning into file names, so it writes under this one, which is then changed.
_NEUTRAL = "layer"


def _by_map(batches: Iterable[Any], counts: Iterable[int]) -> Iterator[Iterator[Any]]:
    """Cuts batches of rows into runs of these lengths. Each must be used up before the next."""
    remaining, rest = filter(len, batches), list[Any]()

    def take(rows: int) -> Iterator[Any]:
        nonlocal rest
        while rows:
            rest = rest if len(rest) else next(remaining, [])
            if not len(rest):
                raise _changed()
            part, rest = rest[:rows], rest[rows:]
            rows -= len(part)
            yield part

    yield from map(take, counts)
    if len(rest) or next(remaining, None) is not None:
        raise _changed()


def _parts(folder: Path) -> list[Path]:
    """In the order of their numbers."""
    return sorted(folder.glob("*.shp"), key=lambda path: (len(path.name), path.name))


def _changed() -> PipelineError:
    return PipelineError("converter.table gave other rows on a second read. Use a stable view.")


class Files:
    def __init__(
        self,
        snapshot: Snapshot,
        results: Results,
        request: Request,
        survey: Survey,
        folder: Path,
        progress: Progress,
    ) -> None:
        self._results, self._request, self._survey = results, request, survey
        self._folder, self._progress, self._stop = folder, progress, threading.Event()
        layer = results.layer(request, survey.ids)
        self._cut = Cut(snapshot, layer, SQL("true"), grouped_by=(MAP,))
        self._merged = folder / MERGE / request.inference_id
        self._maps = [folder / name / name for name in map(map_name, survey.maps)]
        fields = layer.attributes
        self._outputs = list(map(dbf.field, fields, (f.name for f in fields), survey.widths))
        self._outputs.append(arrow.wkb("the geometry", fragment("ST_Multi({})", layer.geometry)))

    def write(self) -> list[str]:
        """Gives notes on what the shapefiles could not hold."""
        for stem in [self._merged] * self._request.merged + self._maps * self._request.per_map:
            stem.parent.mkdir()
        with self._cut.snapshot.joined() as other, ThreadPoolExecutor(1) as pool:
            try:
                spelling = pool.submit(self._write_geojson, replace(self._cut, snapshot=other))
                notes = self._write_shapefiles()
                if self._request.merged:
                    self._zip()
                self._write_ids()
                spelling.result()
            finally:
                self._stop.set()
        return list(dict.fromkeys(notes))

    def _write_geojson(self, cut: Cut) -> None:
        native = self._results.converter.geojson_crs == "native"
        srid = cut.layer.crs.srid if native else geojson.WGS_84

        def opened(stack: ExitStack, stem: Path, wanted: bool) -> list[Callable[[Any], int]]:
            path = stem.with_name(f"{stem.name}.geojson")
            return [stack.enter_context(geojson.collection(path, srid))] if wanted else []

        with ExitStack() as whole, closing(geojson.features(cut, srid)) as features:
            merged = opened(whole, self._merged, self._request.merged)
            runs = _by_map(features, self._survey.maps.values())
            for done, (run, stem) in enumerate(zip(runs, self._maps, strict=True), 1):
                with ExitStack() as part:
                    files = merged + opened(part, stem, self._request.per_map)
                    for lines in run:
                        if self._stop.is_set():
                            return
                        for append in files:
                            append(lines)
                self._progress.advance("maps", done, len(self._maps))

    def _write_shapefiles(self) -> list[str]:
        written, notes = Written(), []
        batches = arrow.batches(self._cut, self._outputs, written)
        if self._request.per_map:
            runs = _by_map(batches, self._survey.maps.values())
            for run, stem in zip(runs, self._maps, strict=True):
                notes += self._write_shapefile(run, stem)
            if self._request.merged:
                join([part for stem in self._maps for part in _parts(stem.parent)], self._merged)
        else:
            notes += self._write_shapefile(batches, self._merged)
        return written.notes + notes

    def _write_shapefile(self, batches: Iterable[pa.RecordBatch], stem: Path) -> list[str]:
        desk = self._folder / ".desk"
        desk.mkdir()
        notes = shapefile.write_parts(
            batches,
            self._outputs,
            desk / _NEUTRAL,
            geometry_type="MultiPolygon",
            crs=self._cut.layer.crs.definition,
        )
        for file in desk.iterdir():
            file.rename(stem.with_name(stem.name + file.name.removeprefix(_NEUTRAL)))
        desk.rmdir()
        return notes

    def _zip(self) -> None:
        members = {f.name: f for f in self._merged.parent.iterdir() if f.suffix != ".geojson"}
        path = self._merged.with_name(f"{self._merged.name}.zip")
        shapefile.zip_files(members, path, reproducible=False)

    def _write_ids(self) -> None:
        results, cut = self._results, self._cut
        copy = fragment(
            'COPY (SELECT "id " AS {}, "batch " AS {} FROM {} AS t WHERE coalesce("part ", 1) = 1) '
            "TO STDOUT (FORMAT csv, HEADER)",
            Identifier(results.id.name),
            Identifier(results.batch.name),
            cut.layer.table,
        )
        with (self._folder / EXPORTED_IDS).open("wb") as file:
            for lines in copy_out(cut.snapshot.connection, copy):
                file.write(b"".join(lines))
