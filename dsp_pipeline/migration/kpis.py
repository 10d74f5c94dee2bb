"""Geodesic areas of properties and of their themes, computed on geo-target, stored on dsp-db."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.tables import Kpis, layer_table, square_metres
from dsp_pipeline.migration import findings, journal, mirror
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import PROPERTIES
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.postgres import ROW_ERRORS, one, pipe, run, value
from dsp_pipeline.services.sql import fragment, statement
from dsp_pipeline.services.state import signature

T = TypeVar("T")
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


def measures(kpis: Kpis, among: Composable, careful: bool) -> list[Composable]:
    """Queries for id, KPI name and unrounded value: the areas, then each theme.

    `among` ends a test of the property's id. `careful` gives NULL where PostGIS would fail.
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
    return [statement("kpis/measure_properties", area=area, unit=unit, among=among), *themes]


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
            among = SQL("IS NOT NULL") if everything else fragment("= ANY (ARRAY({}))", ids)
            result = carefully(lambda careful: _measure(cycle, among, everything, careful))
    # Saved while the job is off too, so that turning it on measures what was passed over.
    run(cycle.dsp, statement("save_signature", subject="kpis", signature=_signature(cycle)))
    journal.finish(cycle.geo, cycle.dsp, "kpis", _DUE)
    return result


def _measure(cycle: Cycle, among: Composable, everything: bool, careful: bool) -> Measured:
    geo, dsp, kpis = cycle.geo, cycle.dsp, cycle.settings.kpis
    queries = measures(kpis, among, careful)
    # One transaction: the portal reads the old totals or the new, and is never blocked.
    with dsp.transaction():
        dsp.execute(
            "CREATE TEMP TABLE measured (id text, kpi_name text, value numeric) ON COMMIT DROP"
        )
        for done, query in enumerate(queries):
            cycle.progress.advance("kpi_measure", done, len(queries))
            pipe(geo, query, dsp, Identifier("measured"))
        dsp.execute("SET LOCAL work_mem = '64MB'")
        result = Measured(*one(dsp, statement("kpis/save_measures", everything=everything)))
        doubts = statement(
            "kpis/select_doubtful_measures",
            names=list(kpis.units),
            units=[square_metres(unit) for unit in kpis.units.values()],
            area_unit=square_metres(kpis.area_unit_of_measurement),
        )
        with geo.transaction():
            findings.begin(geo)
            pipe(dsp, doubts, geo, Identifier("found"))
            findings.save(geo, PROPERTIES, "kpis", fragment("row_id {}", among))
        run(dsp, statement("save_signature", subject="kpis", signature=_signature(cycle)))
    return result
