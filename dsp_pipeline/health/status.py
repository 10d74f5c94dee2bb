"""Where an installation stands. It needs the targets, and does without the source."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError, NotLoadedError
from dsp_pipeline.health.servers import failure_of
from dsp_pipeline.health.waiting import Wait, wait_for_themes, waits_at_source, waits_on_targets
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.source import checkpoints
from dsp_pipeline.migration.source.scan_status import scan_status
from dsp_pipeline.migration.source.write_counters import may_change_unwritten
from dsp_pipeline.migration.tables.selection import selected_tables
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle, inspect_cycle
from dsp_pipeline.portal import bookkeeping, runs
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.partition_keys import ALL
from dsp_pipeline.publishing.keys import Territory
from dsp_pipeline.publishing.pending import export_signature
from dsp_pipeline.publishing.territories import read_territories
from dsp_pipeline.publishing.themes import read_theme_tables
from dsp_pipeline.runtime.progress import Progress


@dataclass
class TableStatus:
    table: str
    watermark: datetime | None
    rejects: int
    suspects: int
    #: These changes have reached geo-target, but not yet dsp-db, the KPIs or the flags.
    unfinished: int
    #: The source's latest date is this far past the watermark.
    lag_seconds: int | None = None
    #: It is "current", or says why the table needs a run. `--json` gives it under the key `state`.
    condition: str = "unknown"


@dataclass
class Status:
    tables: list[TableStatus] = field(default_factory=list)
    pending: list[dict[str, Any]] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    source_error: str | None = None
    #: These say how long the oldest change that is not yet in the bucket has waited, and where.
    waiting_seconds: int = 0
    waiting_where: str | None = None

    def add_wait(self, wait: Wait) -> None:
        seconds = round((datetime.now(UTC) - wait.since).total_seconds())
        if seconds >= self.waiting_seconds:
            self.waiting_seconds, self.waiting_where = seconds, wait.where

    def last_finished(self) -> dict[str, dict[str, Any]]:
        """Returns the last finished run of each job.

        One state's run does not hide a failed migration or reconciliation of the whole country.
        """
        finished = [run for run in reversed(self.runs) if run["result"] in ("done", "failed")]
        whole = {run["job"]: run for run in finished if run["partition"] == ALL}
        return {run["job"]: run for run in finished} | {
            job: run
            for job, run in whole.items()
            if job in ("migration", "reconciliation") and run["result"] == "failed"
        }


def read_status(settings: Settings, source_error: str | None = None) -> Status:
    """Reads the status. If the source is known to be out, it is not tried again."""
    status, databases = Status(), Databases(settings)
    with databases.targets() as (geo, dsp):
        bookkeeping.require_records(geo, dsp)
        if not table_exists(dsp, checkpoints.WATERMARKS):
            raise NotLoadedError(bookkeeping.NO_MIGRATION)
        for entry in selected_tables(settings):
            waiting = "SELECT count(*) FROM dsp_pipeline.ready_entry WHERE table_name = {}"
            unfinished = value(geo, fragment(waiting, entry.name))
            found = rejects.counts(geo, entry.name)
            watermark = checkpoints.read(dsp, entry)[1]
            status.tables.append(
                TableStatus(entry.name, watermark, found.rejects, found.suspects, unfinished)
            )
        _add_pending(settings, geo, dsp, status)
        last_runs = statement("health/select_last_runs", killed=runs.killed(databases, dsp))
        status.runs = [row._asdict() for row in run(dsp, last_runs)]
        for wait in waits_on_targets(settings, geo, dsp):
            status.add_wait(wait)
    status.source_error = source_error or failure_of(lambda: _add_lag(settings, status))
    return status


def _add_pending(settings: Settings, geo: Connection, dsp: Connection, status: Status) -> None:
    territories = read_territories(dsp)
    flagged = {territory for territory in territories if territory.flagged}
    outdated = _exported_otherwise(settings, geo, territories) - flagged
    if outdated and (wait := wait_for_themes(settings, dsp)):
        status.add_wait(wait)
    pending = Counter((territory.level, territory.state) for territory in flagged | outdated)
    states = {it.state: it.name for it in territories if it.level == 2}
    for id, name in (*states.items(), (None, None)):
        if pending[2, id] or pending[3, id]:
            counts = {"level_2": id and bool(pending[2, id]), "level_3": pending[3, id]}
            status.pending.append({"state": id, "name": name, **counts})


def _exported_otherwise(
    settings: Settings, geo: Connection, territories: list[Territory]
) -> set[Territory]:
    """Finds the territories that were exported with other settings.

    It leaves a broken themes file for `dsp check` to report.
    """
    with suppress(ConfigError):
        if settings.publishes_downloads:
            themes = read_theme_tables(settings, geo)
            return {t for t in territories if t.signature != export_signature(settings, themes, t)}
    return set()


def _add_lag(settings: Settings, status: Status) -> None:
    with inspect_cycle(settings, Progress()) as cycle:
        for shown in status.tables:
            table = cycle.tables[shown.table]
            seen = checkpoints.source_status(cycle.source, cycle.dsp, table, cycle.lookback)
            latest = checkpoints.latest_date(cycle.source, table.origin, seen.watermark, seen.clock)
            if seen.watermark:
                behind = (latest or seen.watermark) - seen.watermark
                shown.lag_seconds = max(0, round(behind.total_seconds()))
            for wait in waits_at_source(cycle, table, seen):
                status.add_wait(wait)
            unfinished = "a run is unfinished" if shown.unfinished else None
            shown.condition = seen.reason or unfinished or _undated_condition(cycle, table)


def _undated_condition(cycle: Cycle, table: Table) -> str:
    """Describes a table whose dates show no change."""
    if not cycle.settings.watches_undated_changes:
        return "current"
    scan = scan_status(cycle.source, cycle.dsp, table, cycle.limits)
    if scan.held:
        return "the guard is holding back its deletes"
    if scan.counters.why_uncounted and scan.scanned_at and not scan.sign:
        return f"current by its dates; scanned at {scan.scanned_at:%Y-%m-%d %H:%M:%S}"
    if scan.is_overdue and may_change_unwritten(table) and not scan.sign:
        return "current by its counters; its timed scan is due"
    return scan.sign or "current"
