"""Decides when a table needs a scan for deletes and undated edits, and how thorough a one.

Each row that a load finds by its date explains one counted write. Any other count asks for a scan.
"""

from dataclasses import asdict, dataclass, replace
from datetime import datetime

from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.db.postgres import Connection, Source, one, run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.migration.source.write_counters import (
    WriteCounters,
    may_change_unwritten,
    read_counters,
)
from dsp_pipeline.migration.tables.table import Table

#: Of the time that passes, automatic scans may spend this much on searching the source.
MAX_SCAN_PERCENT = 5
#: They may save up so much of it, so that a change just behind another does not meet a pause.
RESERVE_SECONDS = 15
#: While dated edits go on, the counters seldom agree with the loads to the row.
BUSY_TICKS = 3
#: A row's xmin has 32 bits, and PostgreSQL can only order two that are less than 2^31 apart.
_MAX_XID_DISTANCE = 2**30


@dataclass(frozen=True)
class ScanStatus:
    counters: WriteCounters
    #: It names the sign that the copy may be out of date, or is None.
    sign: str | None = None
    #: It says why a sensor should have the table scanned now, or is None.
    reason: str | None = None
    #: Rows that older transactions wrote are known. If it is None, only their contents can tell.
    oldest_xid: int | None = None
    #: If it is false, rows can only have come or gone, so a view's contents need not be compared.
    may_have_edits: bool = True
    scanned_at: datetime | None = None
    #: A change that the scan would find cannot be older than this.
    unchanged_at: datetime | None = None
    #: It counts the inserts and updates that no load explains, if they are the only sign.
    writes: int | None = None
    #: It is true if the last scan is older than `pipeline.key-check-seconds`.
    is_overdue: bool = False
    #: It says why the guard holds back the table's deletes, or is None.
    held: str | None = None


def scan_status(
    source: Source, dsp: Connection, table: Table, limits: PipelineSettings
) -> ScanStatus:
    now = read_counters(source, table)
    last = one(dsp, statement("migration/source/select_last_scan", table_name=table.name))
    if last is None:
        sign = "it has not been scanned for deletes and undated edits"
        return ScanStatus(now, sign, sign)
    must_wait = last.is_paused
    is_overdue = last.seconds_ago >= limits.key_check_seconds
    # Between its scans, a sensor sees nothing of a table whose writes are not counted.
    looks = last.scanned_at, None if now.why_uncounted else last.found_current_at
    status = ScanStatus(
        now,
        scanned_at=last.scanned_at,
        unchanged_at=max(filter(None, looks)),
        is_overdue=is_overdue,
        held=last.held,
    )
    is_same = now.identity == last.identity
    # A transaction's subtransactions have later ids, which no snapshot lists.
    oldest = min([last.next_xid, *set(last.running_xids).difference(now.running_xids)])
    is_comparable = last.next_xid <= now.next_xid < oldest + _MAX_XID_DISTANCE
    if is_same and table.origin.has_xmin and is_comparable:
        status = replace(status, oldest_xid=oldest)

    if not is_same:
        sign = "it was truncated, replaced or altered, or its server was restarted"
    elif now.counted_since != last.counted_since:
        sign = "its write counters were reset"
    elif now.deleted != last.deleted:
        sign = "it may have deleted rows"
    elif (now.inserted, now.updated) != (last.inserted, last.updated):
        sign = "it may have edits with no new date"
        status = replace(status, writes=now.inserted + now.updated - last.inserted - last.updated)
        busy_seconds = min(BUSY_TICKS * limits.sensor_interval_seconds, limits.key_check_seconds)
        must_wait |= last.has_loaded_since and last.seconds_ago < busy_seconds
    else:
        # Counts that agree with the loads may do so by chance.
        may_have_edits = bool(now.why_uncounted or last.has_loaded_since)
        is_timed = may_have_edits or last.held or may_change_unwritten(table)
        reason = "its timed scan is due" if is_timed and is_overdue and not must_wait else None
        return replace(status, reason=reason, may_have_edits=may_have_edits)
    return replace(status, sign=sign, reason=None if must_wait else sign)


def save(dsp: Connection, table_name: str, counters: WriteCounters) -> None:
    """Records a finished scan. The counters must be from before the rows were read."""
    run(dsp, statement("migration/source/save_scan", table_name=table_name, **asdict(counters)))


def count_search_time(dsp: Connection, seconds: float) -> None:
    """Charges a scan's time to the reserve.

    Once the reserve is spent, the next automatic scan waits until this time has been earned.
    """
    limit = {"reserve": RESERVE_SECONDS, "slowdown": 100 / MAX_SCAN_PERCENT}
    run(dsp, statement("migration/source/limit_scan_rate", seconds=seconds, **limit))


def count_loaded(dsp: Connection, table_name: str, inserted: int, updated: int) -> None:
    if inserted or updated:
        counts = {"table_name": table_name, "inserted": inserted, "updated": updated}
        run(dsp, statement("migration/source/count_loaded_rows", **counts))


def forget(dsp: Connection, table_name: str) -> None:
    """Makes the next scan compare every row."""
    run(dsp, fragment("DELETE FROM dsp_pipeline.scan WHERE table_name = {}", table_name))
