"""How long the oldest change has waited that is not yet in the bucket."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import Connection, one, run, value
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.migration.journal import entries
from dsp_pipeline.migration.source import checkpoints, source_rows
from dsp_pipeline.migration.source.scan_status import ScanStatus, scan_status
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle

#: An idle installation should not write in every tick.
_NOTE_EVERY = timedelta(minutes=1)


class Wait(NamedTuple):
    since: datetime
    #: It finishes the sentence "A change is waiting ...".
    where: str


def waits_on_targets(settings: Settings, geo: Connection, dsp: Connection) -> Iterator[Wait]:
    if since := entries.waiting_since(geo, TRUE):
        yield Wait(since, "in a migration that has not finished")
    if since := value(dsp, SQL("SELECT min(held_since) FROM dsp_pipeline.delete_guard")):
        yield Wait(since, "behind the guard against deletes")
    flagged = statement("health/select_flagged_since")
    if settings.publishes_downloads and (since := value(dsp, flagged)):
        yield Wait(since, "for its files to be rebuilt")


def wait_for_themes(settings: Settings, dsp: Connection) -> Wait | None:
    """Returns the wait since the themes file was edited, if some territory's files are older.

    Call it if a territory is pending with no flag, which other settings can cause too.
    """
    edited = datetime.fromtimestamp(settings.themes_file.stat().st_mtime, UTC)
    oldest = value(dsp, SQL("SELECT min(published_at) FROM dsp_pipeline.published_territory"))
    return Wait(edited, "in the themes file") if oldest and oldest < edited else None


def waits_at_source(cycle: Cycle, table: Table, seen: checkpoints.SourceStatus) -> Iterator[Wait]:
    """Yields the waits of a table's changes that are still at the source.

    A change that has no date is taken to be as old as it can be.
    """
    where = f"at the source, in {table.name}"
    oldest_date, dated_rows = _dated_rows(cycle, table, seen)
    scan = None
    if cycle.settings.watches_undated_changes:
        scan = scan_status(cycle.source, cycle.dsp, table, cycle.limits)
    if seen.reason and (oldest_date or not _is_false_alarm(seen, scan)):
        last_load = statement("health/select_last_load", sync_key=table.sync_key)
        bounds = [oldest_date or value(cycle.dsp, last_load), _found_current(cycle)]
        if any(bounds):
            yield Wait(max(filter(None, bounds)), where)
    if not (scan and scan.unchanged_at):
        return
    has_undated_writes = scan.sign and (scan.writes is None or scan.writes > dated_rows)
    if has_undated_writes:
        yield Wait(scan.unchanged_at, where)
    if scan.counters.why_uncounted and scan.is_overdue:
        due = scan.unchanged_at + timedelta(seconds=cycle.limits.key_check_seconds)
        yield Wait(due, f"for the timed scan of {table.name}, if there has been one")


def _is_false_alarm(seen: checkpoints.SourceStatus, scan: ScanStatus | None) -> bool:
    """Tells whether the only reason to migrate is a transaction that left this table alone.

    Most transactions that were open during a load have written nothing to it.
    """
    is_unwritten = scan is not None and not (scan.sign or scan.counters.why_uncounted)
    return is_unwritten and seen.reason == checkpoints.TRANSACTION_ENDED


def note_current(cycle: Cycle, at: datetime) -> None:
    """Records that a look which began `at` has found no reason to migrate."""
    if (last := _found_current(cycle)) and at - last < _NOTE_EVERY:
        return
    tables = cycle.tables.values() if cycle.settings.watches_undated_changes else ()
    # A scan that is pausing gives no reason, though a change may be waiting for it.
    if not any(scan_status(cycle.source, cycle.dsp, table, cycle.limits).sign for table in tables):
        with closing(cycle.databases.dsp()) as dsp:
            run(dsp, statement("health/save_found_current", at=at))


def _found_current(cycle: Cycle) -> datetime | None:
    at: datetime | None = value(cycle.dsp, SQL("SELECT at FROM dsp_pipeline.found_current"))
    return at


def _dated_rows(
    cycle: Cycle, table: Table, seen: checkpoints.SourceStatus
) -> tuple[datetime | None, int]:
    """Gives the oldest date and the number of the rows that are dated after the last load."""
    if not seen.read_until:
        return None, 0
    unread = source_rows.shaped_rows(
        table, source_rows.changed_after(table.origin, seen.read_until)
    )
    query = "SELECT min({0}), count(*) FROM ({1}\n) AS r WHERE {0} <= now()"
    with cycle.source.reading() as source:
        oldest, rows = one(source, fragment(query, SQL("dsp_pipeline_date"), unread))
    return oldest, rows
