"""The order of a migration and of a reconciliation, written once.

Dagster makes an asset of each step. Tests and benchmarks run the same steps with `run_steps`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from pkgutil import resolve_name

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import has_rows
from dsp_pipeline.db.postgres import value, values
from dsp_pipeline.db.sql import TRUE, fragment
from dsp_pipeline.errors import counted
from dsp_pipeline.migration.derive import flags, kpis
from dsp_pipeline.migration.journal import entries, rejects, statistics_due, versions
from dsp_pipeline.migration.journal_readers import READERS, ReaderResult
from dsp_pipeline.migration.load import dsp_db
from dsp_pipeline.migration.load.copier import Copied
from dsp_pipeline.migration.load.incremental import Load, is_unfinished
from dsp_pipeline.migration.reconcile import repair
from dsp_pipeline.migration.reconcile.delete_guard import why_held
from dsp_pipeline.migration.reconcile.scan import Swept, scan_tables
from dsp_pipeline.migration.reconcile.sweep import Sweep, possibly_gone
from dsp_pipeline.migration.reconcile.withdraw import apply_decisions, delete_withdrawn
from dsp_pipeline.migration.source import checkpoints, data_dates, row_security
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets import indexes
from dsp_pipeline.migration.targets.cycle import Cycle, open_cycle
from dsp_pipeline.portal import gate, signatures, withdrawals
from dsp_pipeline.portal.first_load import announce_first_load
from dsp_pipeline.portal.tables import LEVELS, ON_BOTH_TARGETS, PROPERTIES, link_of
from dsp_pipeline.runtime.progress import Progress


@dataclass(frozen=True)
class RunOptions:
    #: The run makes the state with this level 2 id right, whatever the dates say. If it is None,
    #: the run is for the whole country.
    state: str | None = None
    confirm_deletes: bool = False
    #: If it is true, a table is scanned only if there is a reason to. Sensors and schedules set it.
    only_pending: bool = False
    confirm_changes: bool = False


@dataclass(frozen=True)
class Skipped:
    skipped: str


@dataclass(frozen=True)
class Loaded:
    rows_read: int
    rows_inserted: int
    rows_updated: int
    #: These two are the table's totals, not this load's.
    rejects: int
    suspects: int
    watermark: datetime | None
    #: The oldest of the copied changes had waited this long, by its date. It is None if no change
    #: has a date.
    lag_seconds: float | None


@dataclass(frozen=True)
class Reconciled:
    """What a reconciliation has mended. Rows are counted by table, leaving out tables with none."""

    repaired: dict[str, int]
    deleted: dict[str, int]
    measures_repaired: int


StepResult = Skipped | Loaded | Swept | Reconciled | ReaderResult


@dataclass(frozen=True)
class Step:
    name: str
    #: These steps make the tables that it needs.
    after: list[str]
    run: Callable[[Cycle, RunOptions], StepResult]
    #: It takes these switches of `RunOptions`.
    switches: tuple[str, ...] = ()
    #: A step that reads the journal is in both jobs.
    reads_journal: bool = False
    #: It goes over tables that other steps make, and has none of its own. It precedes the readers.
    is_procedure: bool = False

    @property
    def copies_table(self) -> bool:
        return not (self.is_procedure or self.reads_journal)

    @property
    def priority(self) -> int:
        """Returns the step's rank where `after` leaves the order open. The highest goes first."""
        if self.copies_table:
            return 2
        if self.is_procedure:
            return 1
        return 0


def migration(layers: list[str]) -> list[Step]:
    loads = [
        Step(name, _parents(name), partial(copy_table, name), ("confirm_changes",))
        for name in (*LEVELS, PROPERTIES, *layers)
    ]
    switches = ("confirm_deletes", "confirm_changes", "only_pending")
    return [
        *loads,
        Step("delete_sweep", [PROPERTIES, *layers], sweep, switches, is_procedure=True),
        *reader_steps(layers),
    ]


def reconciliation(layers: list[str]) -> list[Step]:
    switches = ("confirm_deletes", "confirm_changes")
    return [
        Step("reconciled_rows", [PROPERTIES, *layers], reconcile, switches, is_procedure=True),
        *reader_steps(layers),
    ]


def all_steps(layers: list[str]) -> list[Step]:
    """Returns the steps of both jobs, with the readers that they share listed once."""
    own = [step for step in reconciliation(layers) if not step.reads_journal]
    return [*migration(layers), *own]


def _parents(name: str) -> list[str]:
    return [link.parent] if (link := link_of(name)) else []


def reader_steps(layers: list[str]) -> list[Step]:
    """Returns a step for each reader of the journal but dsp-db, which follows every write."""
    found = []
    after = [PROPERTIES, *layers]
    for reader in READERS:
        found.append(Step(reader.step, after, resolve_name(reader.function), reads_journal=True))
        after = [reader.step]
    return found


def readers_before(step: Step) -> list[Step]:
    """Returns the readers that take the journal's entries before this reader does."""
    return list(takewhile(lambda reader: reader.name != step.name, reader_steps([])))


def run_steps(
    steps: list[Step], settings: Settings, progress: Progress, options: RunOptions
) -> dict[str, StepResult]:
    with open_cycle(settings, progress) as cycle:
        return {step.name: step.run(cycle, options) for step in steps}


def copy_table(name: str, cycle: Cycle, options: RunOptions) -> Loaded | Skipped:
    if not (table := cycle.tables.get(name)):
        return Skipped("off in execution-jobs")
    _begin(cycle, options)
    if name == PROPERTIES and options.state is None:
        cycle.new_deliveries.extend(data_dates.unrecorded(cycle.source, cycle.geo))
    copied = _repair(cycle, table, options.state) if options.state else _load(cycle, table)
    _warn_of_gaps(cycle, table)
    found = rejects.counts(cycle.geo, name)
    watermark = checkpoints.read(cycle.dsp, table)[1]
    lag = None if copied.changed else 0.0
    if copied.oldest_date:
        lag = round(max(0.0, (datetime.now(UTC) - copied.oldest_date).total_seconds()), 1)
    return Loaded(
        rows_read=copied.read,
        rows_inserted=copied.inserted,
        rows_updated=copied.updated,
        rejects=found.rejects,
        suspects=found.suspects,
        watermark=watermark,
        lag_seconds=lag,
    )


def sweep(cycle: Cycle, options: RunOptions) -> Swept | Skipped:
    """Deletes what the source no longer has, and copies edits that have no new date."""
    _begin(cycle, options)
    is_scanning = cycle.settings.watches_undated_changes and not options.state
    is_restored = gate.awaits_migration(cycle.geo)
    is_thorough = options.state or is_restored or cycle.settings.sweeps_in_every_cycle
    if not (is_scanning or is_thorough):
        return Skipped("left to the reconciliation job")
    swept = Swept()
    began = value(cycle.geo, SQL("SELECT now()"))
    if is_scanning:
        swept = scan_tables(cycle, options.only_pending, options.confirm_deletes)
        _update_dsp_db(cycle)
    # An unattended run must not stop at deletes that the scan is already holding back.
    if is_thorough and not (is_scanning and options.only_pending and why_held(cycle.dsp)):
        deleted = sum(_sweep(cycle, options).values())
        swept = replace(swept, rows_deleted=swept.rows_deleted + deleted)
    if options.state:
        _repair_measures(cycle, options.state)
    _warn_of_new_rejects(cycle, began)
    return swept


def reconcile(cycle: Cycle, options: RunOptions) -> Reconciled:
    """Finds and repairs deletes, edits with no new date, and damage to either target."""
    _begin(cycle, options)
    repaired = {}
    began = value(cycle.geo, SQL("SELECT now()"))
    for done, table in enumerate(cycle.tables.values()):
        cycle.progress.advance("reconciliation", done, len(cycle.tables) + 2)
        if options.state is None and is_unfinished(cycle.geo, cycle.dsp, table):
            _load(cycle, table)
        if rows := _repair(cycle, table, options.state).changed:
            repaired[table.name] = rows
    deleted = _sweep(cycle, options)
    _warn_of_new_rejects(cycle, began)
    for table in cycle.tables.values():
        _warn_of_gaps(cycle, table)
        if options.state is None:
            _record_whole_read(cycle, table)
    statistics_due.ask_for_check(cycle.geo, options.state)
    return Reconciled(repaired, deleted, _repair_measures(cycle, options.state))


def measure(cycle: Cycle, _: RunOptions) -> kpis.Measured:
    """Measures the geodesic area of each changed property, and of each theme within it."""
    _update_dsp_db(cycle)
    return kpis.update_kpis(cycle)


def flag(cycle: Cycle, options: RunOptions) -> flags.Flagged:
    """Marks the territories whose download files have changed."""
    flagged = flags.raise_flags(cycle.geo, cycle.dsp)
    if not why_held(cycle.dsp):
        data_dates.record(cycle.source, cycle.geo, cycle.new_deliveries)
    entries.purge(cycle.geo, cycle.limits.journal_retention_days)
    if not cycle.limits.statistics:
        statistics_due.forget(cycle.databases.locks(cycle.geo))
    if not (options.state or cycle.settings.geoserver.portal.enabled):
        announce_first_load(cycle.settings.dsp)
    return flagged


def withdraw(cycle: Cycle) -> None:
    """Carries out the decisions of `dsp withdraw`, on both targets."""
    if withdrawals.unapplied(cycle.geo):
        _update_dsp_db(cycle)
        delete_withdrawn(cycle.geo, cycle.dsp)
        _update_dsp_db(cycle)
        apply_decisions(cycle)
        _update_dsp_db(cycle)


def was_read_whole(cycle: Cycle) -> bool:
    """Tells whether a first load or a reconciliation has read every row with these settings."""
    tables = cycle.tables.values()
    return all(signatures.is_saved(cycle.dsp, f"whole {t.name}", t.signature) for t in tables)


def _record_whole_read(cycle: Cycle, table: Table) -> None:
    signatures.save(cycle.dsp, f"whole {table.name}", table.signature)


def _begin(cycle: Cycle, options: RunOptions) -> None:
    """Sets the guard and finishes withdrawals, since any step may be the first of its run."""
    cycle.change_guard.is_confirmed = options.confirm_changes
    withdraw(cycle)


def _update_dsp_db(cycle: Cycle) -> None:
    """Brings dsp-db up to the journal.

    Meanwhile, geo-target builds the indexes that a first load has put off.
    """
    loading = values(cycle.geo, SQL("SELECT table_name FROM dsp_pipeline.load WHERE NOT copied"))
    deferred = indexes.deferred_tables(cycle.geo).difference(loading)
    ready = deferred and deferred.intersection(cycle.stored_tables())
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(indexes.rebuild, cycle.databases.geo, ready, cycle.limits.workers)
        dsp_db.catch_up(cycle)
        building.result()


def _load(cycle: Cycle, table: Table) -> Copied:
    load = Load(cycle, table)
    total = Copied()
    for plan in load.plans():
        copied = load.copy(plan)
        _update_dsp_db(cycle)
        load.finish(plan, copied)
        if plan.into_empty:
            _record_whole_read(cycle, table)
        total.add(copied)
    cycle.change_guard.finish(cycle.geo, table, TRUE)
    return total


def _repair(cycle: Cycle, table: Table, state: str | None) -> Copied:
    if not has_rows(cycle.geo, table.target):
        versions.note_empty_table(cycle.geo, table.name)
    copied = repair.repair_geo_target(cycle, table, state)
    if state is None:
        versions.start_history(cycle.geo, table.name)
    _update_dsp_db(cycle)
    if table.name in ON_BOTH_TARGETS:
        copied.updated += repair.journal_wrong_rows_of_dsp_db(cycle, table.name, state)
        _update_dsp_db(cycle)
    return copied


def _sweep(cycle: Cycle, options: RunOptions) -> dict[str, int]:
    # What dsp-db has yet to follow would count as rows to delete.
    _update_dsp_db(cycle)
    sweeping = Sweep(cycle, options.state, options.confirm_deletes)
    for table in cycle.tables.values():
        sweeping.consider(table, possibly_gone(cycle, table, options.state))
    deleted = sweeping.delete()
    _update_dsp_db(cycle)
    sweeping.finish()
    if options.state is None and gate.awaits_migration(cycle.geo):
        tables = cycle.tables.values()
        if not any(is_unfinished(cycle.geo, cycle.dsp, table) for table in tables):
            gate.note_mended(cycle.geo)
    return deleted


def _repair_measures(cycle: Cycle, state: str | None) -> int:
    if not cycle.measuring:
        return 0
    # What is merely due would count as wrong, and be measured twice.
    kpis.update_kpis(cycle)
    return repair.journal_wrong_measures(cycle, state)


def _warn_of_new_rejects(cycle: Cycle, since: datetime) -> None:
    """Warns of new rejects. A load's result counts them, but a procedure's does not."""
    for name, rows in rejects.count_since(cycle.geo, since).items():
        cycle.progress.warn(
            f"{name}: {counted(rows, 'more row')} set aside. The table now has "
            f"{rejects.describe(cycle.geo, name)}. `dsp rejects` lists them."
        )


def _warn_of_gaps(cycle: Cycle, table: Table) -> None:
    """Warns of the ways in which the portal shows something other than the source has."""
    if hidden := row_security.notice_change(cycle.source, cycle.dsp, table):
        cycle.progress.warn(hidden)
    refused = {"geo-target": rejects.refused_by_target(table.name)}
    refused["dsp-db"] = rejects.ids_where(table.name, SQL("step = 'dsp_db'"))
    for target, ids in refused.items():
        count = fragment("SELECT count(*) FROM {} WHERE id IN ({})", table.target, ids)
        if rows := value(cycle.geo, count):
            cycle.progress.warn(
                f"{table.name}: {target} refuses the newest version of {rows:,} rows, and keeps "
                "what it had. `dsp rejects` says why."
            )
