"""Makes the targets equal to the source, whatever the dates and watermarks say."""

from collections.abc import Iterable
from dataclasses import dataclass

from psycopg.sql import SQL, Identifier

from dsp_pipeline.migration import comparisons, copier, journal, kpis, load, mirror, placement
from dsp_pipeline.migration.copier import Copied
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.scope import require_state, scope_of
from dsp_pipeline.migration.sweep import sweep
from dsp_pipeline.migration.table import LEVELS, MIRRORED, PROPERTIES, Table, link_of
from dsp_pipeline.services.batches import spooled
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.postgres import ROW_ERRORS, run
from dsp_pipeline.services.sql import statement


@dataclass(frozen=True)
class Reconciled:
    """Rows by table, leaving out tables with none."""

    repaired: dict[str, int]
    deleted: dict[str, int]
    measures_repaired: int


def repair_table(cycle: Cycle, table: Table, state: str | None) -> Copied:
    """Adds and corrects rows on both targets. Deleting is the sweep's work; no watermark moves."""
    if not table.is_territory:
        require_state(cycle, state)
    scope = scope_of(cycle, table.name, state)
    found = comparisons.source_rows_against_geo(cycle, table, scope)
    try:
        copied = copier.copy_many(cycle, table, (id for id, _ in found))
    except ROW_ERRORS:
        # The source cannot even digest some row. Reading them all sets that one aside.
        widely = scope_of(cycle, table.name, state, by_shape=False)
        copied = copier.copy_isolating(cycle, table, widely.source)
    retried = load.retry_rejects(cycle, table)
    copied.add(Copied(0, retried.inserted, retried.updated))
    if table.name == PROPERTIES:
        copied.updated += placement.replace(cycle, scope.geo)
    mirror.catch_up(cycle)
    if table.name in MIRRORED:
        found = comparisons.geo_rows_against_dsp(cycle, table, scope)
        copied.updated += _record_repairs(cycle, table.name, (id for id, _ in found))
        mirror.catch_up(cycle)
    return copied


def repair_measures(cycle: Cycle, state: str | None) -> int:
    """Journals the properties whose stored area or KPIs are wrong, for the KPI step."""
    if not cycle.measuring:
        return 0
    # What is merely due would count as wrong, and be measured twice.
    kpis.update_kpis(cycle)
    scope = scope_of(cycle, PROPERTIES, state)

    def attempt(careful: bool) -> int:
        found = comparisons.measures_against_dsp(cycle, scope, careful)
        return _record_repairs(cycle, PROPERTIES, (id for id, _ in found))

    return kpis.carefully(attempt)


def _record_repairs(cycle: Cycle, name: str, ids: Iterable[str]) -> int:
    def record(batch: list[str]) -> int:
        if name not in LEVELS:
            return journal.record_repairs(cycle.geo, name, batch)
        # The flag lives in the damaged row, and may have been lost with it.
        link = link_of(name)
        query = statement(
            "reconciliation/record_territory_repairs",
            table=dsp_table(name),
            table_name=name,
            ids=batch,
            parent=Identifier(link.column) if link else SQL("NULL"),
            awaits=journal.awaits(name),
        )
        return run(cycle.geo, query).rowcount

    with spooled(ids, cycle.settings.pipeline.chunk_rows) as batches:
        return sum(map(record, batches))


def reconcile(cycle: Cycle, state: str | None, confirm_deletes: bool) -> Reconciled:
    repaired = {}
    for done, table in enumerate(cycle.tables.values()):
        cycle.progress.advance("reconciliation", done, len(cycle.tables) + 2)
        if state is None and load.is_unfinished(cycle, table):
            load.load_table(cycle, table)
        repaired[table.name] = repair_table(cycle, table, state).changed
    deleted = sweep(cycle, state, confirm_deletes)
    return Reconciled(
        {name: rows for name, rows in repaired.items() if rows},
        deleted,
        repair_measures(cycle, state),
    )
