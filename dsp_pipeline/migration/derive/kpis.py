"""Geodesic areas of properties and of their themes, computed on geo-target, stored on dsp-db."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeVar

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import Kpis, layer_table, square_metres
from dsp_pipeline.db.batches import chunk_bounds, each_batch
from dsp_pipeline.db.postgres import (
    ROW_ERRORS,
    Connection,
    binary_rows,
    copy_in,
    one,
    pipe,
    run,
    stream_ids,
)
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.errors import counted
from dsp_pipeline.migration.journal import entries, rejects
from dsp_pipeline.migration.journal_readers import ReaderResult
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import signatures
from dsp_pipeline.portal.tables import PROPERTIES, dsp_table
from dsp_pipeline.runtime.workers import share_out

T = TypeVar("T")
#: It takes a column of property ids, and returns the condition that picks some of them.
_Chunk = Callable[[Composable], Composable]
#: A chunk's measures wait in memory for their turn on dsp-db.
_MAX_CHUNK_ROWS = 20_000
_SUMMED = "sum(coalesce({}(geom)::numeric, 'NaN'))"
_UNITED = "dsp_pipeline.united_area_m2(array_agg(geom ORDER BY feature_id))::numeric"


@dataclass(frozen=True)
class Measured(ReaderResult):
    properties: int = 0
    areas_written: int = 0
    measures_written: int = 0
    measures_removed: int = 0

    def summary(self) -> str:
        return f"Measured {counted(self.properties, 'property', 'properties')}."


def _signature(settings: Settings) -> str:
    kpis, measuring = settings.kpis, settings.execution_jobs.kpi_job
    return signatures.signature(
        measuring, kpis.area_unit_of_measurement, sorted(kpis.units.items()), *kpis.united
    )


def settings_changed(dsp: Connection, settings: Settings) -> bool:
    return not signatures.is_saved(dsp, "kpis", _signature(settings))


def measures(kpis: Kpis, among: Composable, careful: bool) -> Composable:
    """Returns a query for id, KPI name and unrounded value: the areas, then each theme.

    `among` is a condition on the property's `id`. `careful` gives NULL where PostGIS would fail.
    """
    area = Identifier("dsp_pipeline", "area_m2_or_null" if careful else "area_m2")
    unit = square_metres(kpis.area_unit_of_measurement)
    themes = [
        statement(
            "migration/derive/measure_theme",
            table=dsp_table(layer_table(name)),
            name=name,
            square_metres=SQL(_UNITED) if name in kpis.united else fragment(_SUMMED, area),
            unit=square_metres(theme_unit),
            among=among,
        )
        for name, theme_unit in kpis.units.items()
    ]
    areas = statement("migration/derive/measure_properties", area=area, unit=unit, among=among)
    return SQL("\nUNION ALL\n").join([areas, *themes])


def carefully(attempt: Callable[[bool], T]) -> T:
    """Tries the fast way, then the one that no single outline can fail."""
    try:
        return attempt(False)
    except ROW_ERRORS:
        return attempt(True)


def update_kpis(cycle: Cycle) -> Measured:
    """Measures the properties that the journal names, or all if the settings have changed."""
    geo = cycle.geo
    dsp = cycle.dsp
    settings = cycle.settings
    result = Measured()
    if cycle.measuring:
        layers = list(map(layer_table, settings.kpis.units))
        due = fragment(
            "{} AND table_name = ANY ({})", entries.due_to("kpis"), [PROPERTIES, *layers]
        )
        whole = fragment("{} AND row_id IS NULL", due)
        everything = settings_changed(dsp, settings) or entries.is_waiting(geo, whole)
        if everything or entries.is_waiting(geo, due):
            ids = statement("migration/derive/select_due_properties", due=due)
            result = carefully(partial(_measure, cycle, None if everything else ids))
    # Saved while the job is off too, so that turning it on measures what was passed over.
    signatures.save(dsp, "kpis", _signature(settings))
    entries.finish(geo, dsp, "kpis")
    return result


def _chunks(geo: Connection, ids: Composable | None, size: int) -> Iterator[_Chunk]:
    """Yields conditions that together take in the ids of a query, or every id."""
    if ids:
        for batch in each_batch(stream_ids(geo, ids), size):
            yield partial(fragment, "{} = ANY ({ids}::text[])", ids=batch)
        return
    bounds = ["", *chunk_bounds(geo, dsp_table(PROPERTIES), Identifier("id"), size, TRUE)]
    yield from (
        partial(fragment, "{0} >= {a} AND {0} < {b}", a=a, b=b) for a, b in pairwise(bounds)
    )
    yield partial(fragment, "{} >= {a}", a=bounds[-1])


def _measure(cycle: Cycle, ids: Composable | None, careful: bool) -> Measured:
    """Measures and saves the KPIs.

    While one chunk is saved on dsp-db, geo-target measures the next ones.
    """
    kpis = cycle.settings.kpis
    saving = threading.Lock()

    def measure(worker: Cycle, chunk: _Chunk) -> tuple[int, ...]:
        with worker.geo.transaction():
            worker.geo.execute("SET LOCAL max_parallel_workers_per_gather = 0")
            rows = list(binary_rows(worker.geo, measures(kpis, chunk(Identifier("id")), careful)))
        with saving:
            return _save(cycle.geo, cycle.dsp, kpis, chunk, rows)

    cycle.progress.advance("kpi_measure", 0, 1)
    chunks = _chunks(cycle.geo, ids, min(cycle.limits.chunk_rows, _MAX_CHUNK_ROWS))
    # One transaction: the portal reads the old totals or the new, and is never blocked.
    with cycle.dsp.transaction():
        run(cycle.dsp, statement("migration/derive/begin_saving"))
        counts = share_out(chunks, measure, cycle, cycle.worker, cycle.limits.workers)
        signatures.save(cycle.dsp, "kpis", _signature(cycle.settings))
    return Measured(*map(sum, zip(*counts, strict=True)))


def _save(
    geo: Connection, dsp: Connection, kpis: Kpis, chunk: _Chunk, rows: list[bytes]
) -> tuple[int, ...]:
    dsp.execute("TRUNCATE measured")
    copy_in(dsp, Identifier("measured"), rows)
    counts = one(dsp, statement("migration/derive/save_measures"))
    suspects = statement(
        "migration/derive/select_doubtful_measures",
        names=list(kpis.units),
        units=[square_metres(unit) for unit in kpis.units.values()],
        area_unit=square_metres(kpis.area_unit_of_measurement),
    )
    with geo.transaction():
        rejects.begin(geo)
        pipe(dsp, suspects, geo, Identifier("found"))
        rejects.save(geo, PROPERTIES, "kpis", chunk(Identifier("row_id")))
    return tuple(counts)
