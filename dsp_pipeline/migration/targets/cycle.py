"""One run's hold on the three databases."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta

from dsp_pipeline.config.settings import PipelineSettings, Settings
from dsp_pipeline.db.introspection import has_rows, table_exists
from dsp_pipeline.db.postgres import Connection, Source, run
from dsp_pipeline.db.sql import fragment
from dsp_pipeline.errors import NotLoadedError, RestoreError
from dsp_pipeline.migration.journal import column_history, entries
from dsp_pipeline.migration.journal.change_guard import ChangeGuard
from dsp_pipeline.migration.source import checkpoints, key_changes, scan_status
from dsp_pipeline.migration.source.data_dates import DatedDelivery
from dsp_pipeline.migration.tables.describe import describe_tables
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.tables.withdrawn import leave_out
from dsp_pipeline.migration.targets import leftover_columns
from dsp_pipeline.portal import bookkeeping, gate, withdrawals
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, PROPERTIES, dsp_table
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.storage.bucket import open_bucket

_LOCK = "the migration"
_WORKER_LOCK = "the migration's workers"


@dataclass(frozen=True)
class Cycle:
    """For the steps that work on all three. Any other function takes only what it uses."""

    settings: Settings
    progress: Progress
    source: Source
    geo: Connection
    dsp: Connection
    #: The enabled tables by name, parents first.
    tables: dict[str, Table]
    change_guard: ChangeGuard
    #: The source had these deliveries before its properties were copied. Their dates are recorded
    #: at the end, so that no date is published ahead of its rows.
    new_deliveries: list[DatedDelivery] = field(default_factory=list)

    @property
    def databases(self) -> Databases:
        return Databases(self.settings, self.progress)

    @property
    def limits(self) -> PipelineSettings:
        return self.settings.pipeline

    @property
    def lookback(self) -> timedelta:
        return timedelta(seconds=self.limits.lookback_seconds)

    @property
    def measuring(self) -> bool:
        return self.settings.execution_jobs.kpi_job

    def stored_tables(self) -> list[str]:
        """The configured tables that geo-target has, enabled or not, parents first."""
        names = [*ON_BOTH_TARGETS, *(layer.table for layer in self.settings.batch.layers)]
        names += [reference.table for reference in self.limits.references]
        return [name for name in dict.fromkeys(names) if table_exists(self.geo, dsp_table(name))]

    def is_set_up(self) -> bool:
        """Whether a run has created all that these settings need."""
        on_dsp = [name for name in self.tables if name in ON_BOTH_TARGETS]
        if self.measuring:
            on_dsp.append("kpi_measure")
        return (
            bookkeeping.exist(self.geo, self.dsp)
            and all(table_exists(self.geo, table.target) for table in self.tables.values())
            and all(
                table_exists(self.dsp, t) for t in (checkpoints.WATERMARKS, *map(dsp_table, on_dsp))
            )
        )

    @contextmanager
    def worker(self) -> Iterator["Cycle"]:
        """This cycle on its own connections to the source and geo-target, for another thread."""
        with closing(self.databases.source()) as source, closing(self.databases.geo()) as geo:
            self.databases.locks(geo).share(_WORKER_LOCK)
            # Proves that the cycle still held its lock when the worker joined it.
            self.geo.execute("SELECT")
            yield replace(self, source=source, geo=geo)


def _described(databases: Databases, source: Source, geo: Connection, dsp: Connection) -> Cycle:
    with source.reading() as connection:
        tables = describe_tables(databases.settings, connection, geo, dsp)
    tables = leave_out(tables, withdrawals.decisions(geo, dsp))
    return _cycle(databases, source, geo, dsp, tables)


def _cycle(
    databases: Databases, source: Source, geo: Connection, dsp: Connection, tables: dict[str, Table]
) -> Cycle:
    settings, progress = databases.settings, databases.progress
    guard = ChangeGuard(settings.pipeline, progress)
    return Cycle(settings, progress, source, geo, dsp, tables, guard)


@contextmanager
def inspect_cycle(settings: Settings, progress: Progress) -> Iterator[Cycle]:
    """For looking: it takes no lock, and the targets refuse any write."""
    databases = Databases(settings, progress)
    with closing(databases.source()) as source, databases.targets() as (geo, dsp):
        for target in geo, dsp:
            target.execute("SET default_transaction_read_only = on")
        bookkeeping.require_current(geo, dsp)
        yield _described(databases, source, geo, dsp)


@contextmanager
def _locked(databases: Databases) -> Iterator[tuple[Source, Connection, Connection]]:
    with closing(databases.source()) as source, databases.targets() as (geo, dsp):
        # The connections that write hold the locks, so a run cannot outlive its own.
        on_geo, on_dsp = databases.locks(geo), databases.locks(dsp)
        for locks, name in (on_geo, _LOCK), (on_geo, _WORKER_LOCK), (on_dsp, f"{_LOCK} to dsp-db"):
            locks.acquire(name)
        on_geo.release(_WORKER_LOCK)
        yield source, geo, dsp


@contextmanager
def open_cycle(
    settings: Settings, progress: Progress, withdrawing: bool = False
) -> Iterator[Cycle]:
    """Takes the lock, checks the settings against the databases, and creates what is missing."""
    databases = Databases(settings, progress)
    with _locked(databases) as (source, geo, dsp):
        cycle = _described(databases, source, geo, dsp)
        _pass_gate(cycle, withdrawing)
        on_geo, on_dsp = databases.locks(geo), databases.locks(dsp)
        # It loads SQLAlchemy, which a report does not need.
        from dsp_pipeline.migration.targets import schema

        schema.prepare(cycle.tables.values(), on_geo, on_dsp, cycle.measuring)
        forget = "DELETE FROM dsp_pipeline.load WHERE table_name <> ALL ({}::text[])"
        run(geo, fragment(forget, list(cycle.tables)))
        _reread_what_is_doubtful(cycle)
        yield _note_columns(cycle)


def _pass_gate(cycle: Cycle, withdrawing: bool) -> None:
    """Withdrawals that a restore has lost can be repeated before it is confirmed."""
    settings = cycle.settings
    bucket = gate.reachable_bucket(settings)
    if settings.publishes_downloads and not bucket and not gate.has_loaded(cycle.dsp):
        # Only the bucket can tell whether new targets replace others that had withdrawals.
        bucket = open_bucket(settings)
    try:
        gate.enter(cycle.databases, cycle.geo, cycle.dsp, bucket)
    except RestoreError:
        if not withdrawing:
            raise


def _note_columns(cycle: Cycle) -> Cycle:
    geo, dsp = cycle.geo, cycle.dsp
    if properties := cycle.tables.get(PROPERTIES):
        key_changes.withdraw_new_ids(cycle.source, geo, dsp, properties, cycle.progress)
    for table in cycle.tables.values():
        leftover_columns.drop_former(cycle.databases.locks(geo), cycle.databases.locks(dsp), table)
        column_history.save(geo, table)
    return replace(cycle, tables=leave_out(cycle.tables, withdrawals.decisions(geo, dsp)))


@contextmanager
def open_targets(settings: Settings, progress: Progress) -> Iterator[Cycle]:
    """Opens a cycle for a withdrawal. It copies no table, and so does without the source."""
    databases = Databases(settings, progress)
    with _locked(databases) as (source, geo, dsp):
        if not bookkeeping.exist(geo, dsp):
            raise NotLoadedError("No migration has run on these targets yet. Start with `dsp run`.")
        cycle = _cycle(databases, source, geo, dsp, {})
        _pass_gate(cycle, withdrawing=True)
        _reread_what_is_doubtful(cycle)
        yield cycle


def _reread_what_is_doubtful(cycle: Cycle) -> None:
    geo, dsp = cycle.geo, cycle.dsp
    if gate.must_reread(geo):
        geo.execute("UPDATE dsp_pipeline.load SET plan = NULL")
        for name in cycle.stored_tables():
            checkpoints.distrust(dsp, name)
            scan_status.forget(dsp, name)
            if name not in ON_BOTH_TARGETS:
                entries.record_everything(geo, name)
        gate.note_rereading(geo)
    for table in (cycle.tables[name] for name in ON_BOTH_TARGETS if name in cycle.tables):
        checkpoint = checkpoints.read(dsp, table)[0]
        doubtful = (checkpoint and not checkpoint.signature) or not has_rows(dsp, table.target)
        if doubtful and has_rows(geo, table.target):
            entries.record_everything(geo, table.name)
