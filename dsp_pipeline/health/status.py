"""Where an installation stands. It needs the targets, and does without the source."""

from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import PipelineError, ServiceError
from dsp_pipeline.migration import findings, marks
from dsp_pipeline.migration.cycle import inspect_cycle
from dsp_pipeline.migration.selection import selected_tables
from dsp_pipeline.services import state
from dsp_pipeline.services.catalogue import table_exists
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.postgres import Databases, one, run, value
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.sql import fragment, statement


@dataclass
class TableStatus:
    table: str
    watermark: datetime | None
    rejects: int
    suspects: int
    #: Changes that have reached geo-target, but not yet dsp-db, the KPIs or the flags.
    unfinished: int
    #: How far the source's latest date is past the watermark.
    lag_seconds: int | None = None
    state: str = "unknown"


@dataclass
class Status:
    tables: list[TableStatus] = field(default_factory=list)
    pending: list[dict[str, Any]] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    source_error: str | None = None


def read_status(settings: Settings) -> Status:
    databases, status = Databases(settings), Status()
    with closing(databases.geo()) as geo, closing(databases.dsp()) as dsp:
        if not (state.is_current(geo, "geo_target") and table_exists(dsp, marks.SYNC_STATE)):
            raise ServiceError("No migration has run on these targets yet. Start with `dsp run`.")
        for entry in selected_tables(settings):
            mark = statement(
                "migration/select_mark", table_name=entry.name, sync_key=entry.sync_key
            )
            waiting = "SELECT count(*) FROM dsp_pipeline.ready_entry WHERE table_name = {}"
            found = findings.counts(geo, entry.name)
            status.tables.append(
                TableStatus(
                    *(entry.name, one(dsp, mark).watermark, found.rejects, found.warnings),
                    unfinished=value(geo, fragment(waiting, entry.name)),
                )
            )
        status.pending = [row._asdict() for row in run(dsp, statement("health/select_pending"))]
        status.runs = [row._asdict() for row in run(dsp, statement("health/select_last_runs"))]
    try:
        with explained():
            _add_lag(settings, status.tables)
    except PipelineError as error:
        status.source_error = str(error)
    return status


def _add_lag(settings: Settings, tables: list[TableStatus]) -> None:
    with inspect_cycle(settings, Progress()) as cycle:
        for shown in tables:
            table = cycle.tables[shown.table]
            seen = marks.survey(cycle.source, cycle.dsp, table, cycle.lookback)
            latest = marks.latest_date(cycle.source, table.origin, seen.watermark, seen.clock)
            if seen.watermark:
                behind = (latest or seen.watermark) - seen.watermark
                shown.lag_seconds = max(0, round(behind.total_seconds()))
            shown.state = seen.reason or ("a run is unfinished" if shown.unfinished else "current")
