"""Stops a run that rejects so many rows that the source or the settings are more likely wrong.

A reject counts until the guard has passed it, however often a stopped run is repeated, and then
for 24 hours more. No sweep deletes anything while too many have yet to pass.
"""

from psycopg.sql import Composable

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import one, run
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.journal.change_guard import count_stored
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import guards


def of_this_load(table: Table) -> Composable:
    """Returns the condition on the rejects that the unfinished load has found, in all attempts."""
    began = "first_seen_at >= (SELECT started_at FROM dsp_pipeline.load WHERE table_name = {})"
    return fragment(began, table.name)


def went_with_parent() -> Composable:
    """Returns the condition on the rejects that never count, as the delete guard has seen them."""
    return statement("migration/journal/went_with_parent")


def count_rejects(cycle: Cycle, table: Table, judged: Composable = TRUE) -> tuple[int, int]:
    """Counts the rejects that have yet to pass, and those that passed in the last 24 hours."""
    parts = {"table_name": table.name, "judged": judged, "exempt": went_with_parent()}
    rows, earlier = one(cycle.geo, statement("migration/journal/count_guarded_rejects", **parts))
    return rows, earlier


def check(cycle: Cycle, table: Table, rows: int, earlier: int, read: int, details: str) -> None:
    """Weighs new rejects against the rows read, and with the earlier ones against the table."""
    guard = guards.on_rejects(cycle.limits)
    guard.check(guards.Tally(rows, max(read, rows)), "run", f"read from {table.name}", details)
    if earlier and table_exists(cycle.geo, table.target):
        stored = count_stored(cycle.geo, table, TRUE, guard.safe_total(rows + earlier))
        # The earlier rejects were never copied, or have been swept since.
        tally = guards.Tally(rows, max(stored, read, rows), earlier, gone=earlier)
        guard.check(tally, "run", f"of {table.name}", details)


def guard_rejects(
    cycle: Cycle, table: Table, read: int, judged: Composable = TRUE, is_first_load: bool = False
) -> None:
    """Passes the new rejects that meet a condition, or raises an error if they are too many."""
    geo, is_confirmed = cycle.geo, cycle.change_guard.is_confirmed
    rows, earlier = count_rejects(cycle, table, judged)
    if rows and not is_confirmed:
        details = f"The table now has {rejects.describe(geo, table.name)}."
        check(cycle, table, rows, earlier, read, details)
    accept = statement(
        "migration/journal/accept_rejects",
        table_name=table.name,
        judged=judged,
        # The rejects of a first load take nothing from the portal, and leave the whole limit free.
        is_confirmed=is_confirmed or is_first_load,
    )
    run(geo, accept)
