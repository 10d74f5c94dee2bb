"""Finds and corrects wrong rows, whatever the dates say. Deleting is the sweep's work."""

from collections.abc import Iterable

from dsp_pipeline.db.batches import each_batch
from dsp_pipeline.db.postgres import ROW_ERRORS, Connection
from dsp_pipeline.migration.derive import kpis
from dsp_pipeline.migration.journal import entries, rejects
from dsp_pipeline.migration.load.copier import Copied, Copier
from dsp_pipeline.migration.load.dsp_db import LightCopy
from dsp_pipeline.migration.load.placement import Placement
from dsp_pipeline.migration.load.reject_guard import guard_rejects
from dsp_pipeline.migration.reconcile import compare
from dsp_pipeline.migration.reconcile.scope import require_state, scope_of
from dsp_pipeline.migration.source import changed_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal.tables import PROPERTIES


def repair_geo_target(cycle: Cycle, table: Table, state: str | None) -> Copied:
    if not table.is_territory:
        require_state(cycle.geo, cycle.dsp, state)
    scope = scope_of(cycle, table.name, state)
    copier = Copier(cycle, table, scope.geo)
    found = changed_rows.by_contents(cycle.source, cycle.geo, table, scope.source, scope.geo)
    try:
        copied = copier.copy_many(id for id, _ in found)
    except ROW_ERRORS:
        # The source cannot even digest some row. Reading them all sets that one aside.
        copied = copier.copy_isolating(scope_of(cycle, table.name, state, by_shape=False).source)
    copied.add(copier.retry_rejects())
    guard_rejects(cycle, table, copied.read)
    cycle.change_guard.finish(cycle.geo, table, scope.geo)
    if table.name == PROPERTIES:
        copied.updated += Placement(cycle.geo, cycle.tables).place_again(scope.geo)
    return copied


def journal_wrong_rows_of_dsp_db(cycle: Cycle, name: str, state: str | None) -> int:
    light = LightCopy(cycle, name)
    scope = scope_of(cycle, name, state)
    return _journal(
        cycle.geo, name, compare.geo_rows_against_dsp(cycle.geo, cycle.dsp, light, scope)
    )


def journal_wrong_measures(cycle: Cycle, state: str | None) -> int:
    geo = cycle.geo
    dsp = cycle.dsp
    scope = scope_of(cycle, PROPERTIES, state)

    def attempt(careful: bool) -> int:
        found = compare.measures_against_dsp(geo, dsp, cycle.settings.kpis, scope, careful)
        return _journal(geo, PROPERTIES, found)

    return kpis.carefully(attempt)


def _journal(geo: Connection, name: str, found: Iterable[tuple[str, str]]) -> int:
    # Every run offers these to dsp-db again, and an entry would count a repair that is none.
    refused = set(rejects.refused_ids(geo, name, "dsp_db"))
    batches = each_batch((id for id, _ in found if id not in refused), 50_000)
    return sum(entries.record_repairs(geo, name, batch) for batch in batches)
