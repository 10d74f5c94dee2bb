"""How soon each kind of change at the source is seen, in words."""

from psycopg.sql import SQL

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import Connection, Source, value
from dsp_pipeline.migration.source.write_counters import may_change_unwritten, read_counters
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal import bookkeeping

#: An idle session of PostgreSQL reports its writes within this time.
_COUNTER_LAG_SECONDS = 10


def describe_delays(settings: Settings, source: Source, dsp: Connection, table: Table) -> str:
    limits, times = settings.pipeline, settings.dsp.migration

    def within(seconds: int) -> str:
        if times.execution_mode:
            return "by the next run"
        return f"within {seconds + limits.sensor_interval_seconds:,} s"

    timed = f"by a scan every {limits.key_check_seconds:,} s"
    if not settings.watches_undated_changes:
        when = f"at {limits.reconciliation_cron}" if times.repeats else "which is not scheduled"
        undated = f"undated edits only by reconciliation ({when})"
        if settings.sweeps_in_every_cycle:
            undated = f"deletes by the next run, and {undated}"
        else:
            undated = f"deletes and {undated}"
    elif why := read_counters(source, table).why_uncounted:
        undated = f"deletes and undated edits {timed}, as {why}"
    else:
        undated = f"deletes and undated edits {within(max(_COUNTER_LAG_SECONDS, _pause(dsp)))}"
        if not table.origin.has_xmin:
            undated += ", or later if it is large, as each scan compares all its rows"
        if may_change_unwritten(table):
            undated += f"; rows that come or go with no write, {timed}"
        if not table.origin.has_xmin:
            undated += "; values from the clock or a function, perhaps only by reconciliation"
    if not table.origin.dates:
        return f"{table.name}: it has no dates, and scans see {undated}"
    return f"{table.name}: dated changes are seen {within(0)}; {undated}"


def _pause(dsp: Connection) -> int:
    """Returns the pause that followed the last scan.

    It is negative if there was time in reserve.
    """
    if not bookkeeping.version(dsp, "dsp_db"):
        return 0
    last = "SELECT extract(epoch FROM max(pause_until) - max(scanned_at)) FROM dsp_pipeline.scan"
    return round(value(dsp, SQL(last)) or 0)
