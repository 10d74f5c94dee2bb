"""Geodesic areas of properties and of their themes, computed on geo-target, stored on dsp-db."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeVar

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.tables import Kpis, layer_table, square_metres
from dsp_pipeline.migration import findings, journal, mirror
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import PROPERTIES
from dsp_pipeline.services.batches import spooled
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.postgres import (
    ROW_ERRORS,
    binary_rows,
    copy_in,
    one,
    pipe,
    run,
    stream_ids,
    value,
    values,
)
from dsp_pipeline.services.sql import fragment, statement
from dsp_pipeline.services.state import signature
from dsp_pipeline.services.workers import share_out

T = TypeVar("T")
#: From a column of property ids, the condition that picks some of them.
_Chunk = Callable[[Composable], Composable]
#: A chunk's measures wait in memory for their turn on dsp-db.
_MAX_CHUNK_ROWS = 20_000
_DUE = SQL("'kpis' = ANY (awaits) AND 'dsp_db' <> ALL (awaits)")


@dataclass(frozen=True)
class Measured:
    properties: int = 0
    areas_written: int = 0
    measures_written: int = 0
    measures_removed: int = 0


def _signature(cycle: Cycle) -> str:
    kpis = cycle.settings.kpis
    return signature(cycle.measuring, kpis.area_unit_of_measurement, sorted(kpis.units.items()))


def settings_changed(cycle: Cycle) -> bool:
    stored = fragment("SELECT signature FROM dsp_pipeline.signature WHERE subject = 'kpis'")
    return bool(value(cycle.dsp, stored) != _signature(cycle))


def measures(kpis: Kpis, among: Composable, careful: bool) -> Composable:
    """A query for id, KPI name and unrounded value: the areas, then each theme.

    `among` is a condition on the property's `id`. `careful` gives NULL where PostGIS would fail.
    """
    area = Identifier("dsp_pipeline", "area_m2_or_null" if careful else "area_m2")
    unit = square_metres(kpis.area_unit_of_measurement)
    themes = [
        statement(
            "kpis/measure_theme",
            table=dsp_table(layer_table(name)),
            name=name,
            area=area,
            unit=square_metres(theme_unit),
            among=among,
        )
        for name, theme_unit in kpis.units.items()
    ]
    areas = statement("kpis/measure_properties", area=area, unit=unit, among=among)
    return SQL("\nUNION ALL\n").join([areas, *themes])


def carefully(attempt: Callable[[bool], T]) -> T:
    """Tries the fast way, then the one that no single outline can fail."""
    try:
        return attempt(False)
    except ROW_ERRORS:
        return attempt(True)


def update_kpis(cycle: Cycle) -> Measured:
    """Measures the properties that the journal names, or all if the settings have changed."""
    mirror.catch_up(cycle)
    result = Measured()
    if cycle.measuring:
        tables = [PROPERTIES, *map(layer_table, cycle.settings.kpis.units)]
        due = fragment("{} AND table_name = ANY ({}::text[])", _DUE, tables)
        whole = fragment("{} AND row_id IS NULL", due)
        everything = settings_changed(cycle) or journal.is_waiting(cycle.geo, whole)
        if everything or journal.is_waiting(cycle.geo, due):
            ids = statement("kpis/select_due_properties", layers=tables[1:])
            result = carefully(partial(_measure, cycle, None if everything else ids))
    # Saved while the job is off too, so that turning it on measures what was passed over.
    run(cycle.dsp, statement("save_signature", subject="kpis", signature=_signature(cycle)))
    journal.finish(cycle.geo, cycle.dsp, "kpis", _DUE)
    return result


@contextmanager
def _chunks(cycle: Cycle, ids: Composable | None) -> Iterator[Iterator[_Chunk]]:
    """Conditions that together take in the ids of a query, or every id."""
    size = min(cycle.settings.pipeline.chunk_rows, _MAX_CHUNK_ROWS)
    if ids:
        with spooled(stream_ids(cycle.geo, ids), size) as batches:
            yield (partial(fragment, "{} = ANY ({ids}::text[])", ids=batch) for batch in batches)
        return
    parts = {"key": Identifier("id"), "rows": dsp_table(PROPERTIES), "condition": True}
    bounds = [
        "",
        *values(cycle.geo, statement("migration/select_chunk_bounds", size=size, **parts)),
    ]
    closed = [partial(fragment, "{0} >= {a} AND {0} < {b}", a=a, b=b) for a, b in pairwise(bounds)]
    yield iter([*closed, partial(fragment, "{} >= {a}", a=bounds[-1])])


def _measure(cycle: Cycle, ids: Composable | None, careful: bool) -> Measured:
    """While one chunk is saved on dsp-db, geo-target measures the next ones."""
    kpis, saving = cycle.settings.kpis, threading.Lock()

    def measure(worker: Cycle, chunk: _Chunk) -> tuple[int, ...]:
        with worker.geo.transaction():
            worker.geo.execute("SET LOCAL max_parallel_workers_per_gather = 0")
            rows = list(binary_rows(worker.geo, measures(kpis, chunk(Identifier("id")), careful)))
        with saving:
            return _save(cycle, chunk, rows)

    cycle.progress.advance("kpi_measure", 0, 1)
    # One transaction: the portal reads the old totals or the new, and is never blocked.
    with _chunks(cycle, ids) as chunks, cycle.dsp.transaction():
        run(cycle.dsp, statement("kpis/begin_saving"))
        counts = share_out(chunks, measure, cycle, cycle.worker, cycle.settings.pipeline.workers)
        run(cycle.dsp, statement("save_signature", subject="kpis", signature=_signature(cycle)))
    return Measured(*map(sum, zip(*counts, strict=True)))


def _save(cycle: Cycle, chunk: _Chunk, rows: list[bytes]) -> tuple[int, ...]:
    geo, dsp, kpis = cycle.geo, cycle.dsp, cycle.settings.kpis
    dsp.execute("TRUNCATE measured")
    copy_in(dsp, Identifier("measured"), rows)
    counts = one(dsp, statement("kpis/save_measures"))
    doubts = statement(
        "kpis/select_doubtful_measures",
        names=list(kpis.units),
        units=[square_metres(unit) for unit in kpis.units.values()],
        area_unit=square_metres(kpis.area_unit_of_measurement),
    )
    with geo.transaction():
        findings.begin(geo)
        pipe(dsp, doubts, geo, Identifier("found"))
        findings.save(geo, PROPERTIES, "kpis", chunk(Identifier("row_id")))
    return tuple(counts)
