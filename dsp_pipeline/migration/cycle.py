"""One run's hold on the three databases."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.migration import journal, marks, schema
from dsp_pipeline.migration.describe import describe_tables
from dsp_pipeline.migration.table import MIRRORED, Table
from dsp_pipeline.services import state
from dsp_pipeline.services.catalogue import dsp_table, has_rows, table_exists
from dsp_pipeline.services.postgres import (
    Connection,
    Databases,
    Source,
    acquire_lock,
    release_lock,
    run,
    share_lock,
)
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.sql import fragment

_LOCK = "the migration"
_WORKER_LOCK = "the migration's workers"


@dataclass(frozen=True)
class Cycle:
    settings: Settings
    progress: Progress
    source: Source
    geo: Connection
    dsp: Connection
    #: The enabled tables by name, parents first.
    tables: dict[str, Table]

    @property
    def lookback(self) -> timedelta:
        return timedelta(seconds=self.settings.pipeline.lookback_seconds)

    @property
    def measuring(self) -> bool:
        return self.settings.execution_jobs.kpi_job

    def stored_tables(self) -> list[str]:
        """The configured tables that geo-target has, enabled or not, parents first."""
        names = dict.fromkeys([*MIRRORED, *(layer.table for layer in self.settings.batch.layers)])
        return [name for name in names if table_exists(self.geo, dsp_table(name))]

    @contextmanager
    def worker(self) -> Iterator["Cycle"]:
        """This cycle on its own connections to the source and geo-target, for another thread."""
        databases = Databases(self.settings)
        with closing(databases.source()) as source, closing(databases.geo()) as geo:
            share_lock(geo, _WORKER_LOCK)
            # Proves that the cycle still held its lock when the worker joined it.
            self.geo.execute("SELECT")
            yield Cycle(self.settings, self.progress, source, geo, self.dsp, self.tables)


@contextmanager
def _connect(settings: Settings) -> Iterator[tuple[Source, Connection, Connection]]:
    databases = Databases(settings)
    with ExitStack() as stack:
        yield (
            stack.enter_context(closing(databases.source())),
            stack.enter_context(closing(databases.geo())),
            stack.enter_context(closing(databases.dsp())),
        )


def _describe(
    settings: Settings, progress: Progress, source: Source, geo: Connection, dsp: Connection
) -> Cycle:
    with source.snapshot() as connection:
        tables = describe_tables(settings, connection, geo, dsp)
    return Cycle(settings, progress, source, geo, dsp, {table.name: table for table in tables})


@contextmanager
def inspect_cycle(settings: Settings, progress: Progress) -> Iterator[Cycle]:
    """For looking: it takes no lock, and the targets refuse any write."""
    with _connect(settings) as (source, geo, dsp):
        for connection in geo, dsp:
            connection.execute("SET default_transaction_read_only = on")
        yield _describe(settings, progress, source, geo, dsp)


def is_set_up(cycle: Cycle) -> bool:
    """Whether a run has created all that these settings need."""
    return (
        state.is_current(cycle.geo, "geo_target")
        and state.is_current(cycle.dsp, "dsp_db")
        and table_exists(cycle.dsp, marks.SYNC_STATE)
        and all(table_exists(cycle.geo, table.target) for table in cycle.tables.values())
        and all(table_exists(cycle.dsp, dsp_table(n)) for n in MIRRORED if n in cycle.tables)
        and (not cycle.measuring or table_exists(cycle.dsp, dsp_table("kpi_measure")))
    )


@contextmanager
def open_cycle(settings: Settings, progress: Progress) -> Iterator[Cycle]:
    """Takes the lock, checks the settings against the databases, and creates what is missing."""
    with _connect(settings) as (source, geo, dsp):
        # The connections that write hold the locks, so a run cannot outlive its own.
        for connection, name in (geo, _LOCK), (geo, _WORKER_LOCK), (dsp, f"{_LOCK} to dsp-db"):
            acquire_lock(connection, name, settings.pipeline.lock_wait_seconds, progress.info)
        release_lock(geo, _WORKER_LOCK)
        cycle = _describe(settings, progress, source, geo, dsp)
        databases = Databases(settings)
        state.upgrade(geo, "geo_target", databases.server("geo-target").conninfo)
        state.upgrade(dsp, "dsp_db", databases.server("target").conninfo)
        schema.prepare(list(cycle.tables.values()), geo, dsp, cycle.measuring, progress)
        forget = "DELETE FROM dsp_pipeline.load WHERE table_name <> ALL ({}::text[])"
        run(geo, fragment(forget, list(cycle.tables)))
        _notice_restores(cycle)
        yield cycle


def _notice_restores(cycle: Cycle) -> None:
    geo, dsp = cycle.geo, cycle.dsp
    if not journal.targets_agree(geo, dsp):
        cycle.progress.warn(
            "dsp-db and geo-target are not from the same moment; one was restored or replaced. "
            "Every table is read again."
        )
        geo.execute("UPDATE dsp_pipeline.load SET plan = NULL")
        for name in cycle.stored_tables():
            marks.distrust(dsp, name)
            if name not in MIRRORED:
                journal.record_everything(geo, name)
        journal.advance_pairing(geo, dsp)
    # A table whose job is off waits, as dsp-db could not finish its entry.
    for table in (cycle.tables[name] for name in MIRRORED if name in cycle.tables):
        mark = marks.read(dsp, table)[0]
        doubtful = (mark and not mark.signature) or not has_rows(dsp, table.target)
        if doubtful and has_rows(geo, table.target):
            journal.record_everything(geo, table.name)
