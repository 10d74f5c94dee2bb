"""Stops a sweep that would delete so much that the source is more likely being reloaded."""

from collections.abc import Callable

from psycopg.sql import SQL

from dsp_pipeline.db.postgres import Connection, one, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.migration.reconcile.scope import Scope, scope_of
from dsp_pipeline.migration.source import row_security, source_rows
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import bookkeeping, guards
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, dsp_table


def guard_deletes(cycle: Cycle, name: str, deletes: int, state: str | None, added: int = 0) -> None:
    """Raises if a sweep would delete too many of a table's rows.

    A state's share is of its own rows, or an emptied source could take state after state. `added`
    is for a dry run: the rows that the real one would have loaded by now.
    """
    table = cycle.tables.get(name)
    limits = cycle.limits
    scope = scope_of(cycle, name, state)
    if table:
        row_security.guard_deletes(cycle.source, cycle.dsp, table, deletes)

    def rows(scope: Scope) -> int:
        sides = [(cycle.geo, scope.geo)]
        if name in ON_BOTH_TARGETS:
            sides.append((cycle.dsp, scope.dsp))
        count = "SELECT count(*) FROM {} WHERE {}"
        stored = (value(target, fragment(count, dsp_table(name), among)) for target, among in sides)
        return int(max(deletes, *stored)) + added

    def is_empty_at_source() -> bool:
        with cycle.source.reading() as source:
            any_row = table and fragment(
                "SELECT EXISTS ({})", source_rows.select(table.origin, SQL("1"))
            )
            return bool(any_row and not value(source, any_row))

    earlier, back = _recent_deletes(cycle, name, None if scope.is_everything else state)
    present = rows(scope)
    # A small state may well lose its last row of some table.
    empties = deletes == present and (
        scope.is_everything or deletes == rows(Scope()) or is_empty_at_source()
    )
    tally = guards.Tally(deletes, present, earlier, back, gone=earlier - back, empties=empties)
    place = f"of {name}" if scope.is_everything else f"of {name} in {state}"
    guard = guards.on_deletes(limits, "`dsp run reconciliation --confirm-deletes`")
    guard.check(tally, "sweep", place)


def _recent_deletes(cycle: Cycle, name: str, state: str | None) -> tuple[int, int]:
    """Counts the unconfirmed deletes of the last 24 hours, and those whose rows are back."""
    if not bookkeeping.exist(cycle.geo, cycle.dsp):
        return 0, 0
    confirmed = "SELECT confirmed_at FROM dsp_pipeline.delete_guard WHERE table_name = {}"
    query = statement(
        "migration/reconcile/count_recent_deletes",
        table=dsp_table(name),
        table_name=name,
        state=state,
        confirmed_at=value(cycle.dsp, fragment(confirmed, name)),
    )
    deleted, back = one(cycle.geo, query)
    return deleted, back


def record_confirmation(geo: Connection, dsp: Connection, names: list[str]) -> None:
    now = value(geo, SQL("SELECT now()"))
    run(dsp, statement("migration/reconcile/confirm_deletes", names=names, now=now))


def hold(dsp: Connection, names: list[str], why: str | None) -> None:
    """Records that the deletes of these tables are held back, and those of no other table."""
    run(dsp, statement("migration/reconcile/hold_deletes", names=names, why=why))


def why_held(dsp: Connection) -> str | None:
    why: str | None = value(dsp, SQL("SELECT min(held) FROM dsp_pipeline.delete_guard"))
    return why


def report_hold(dsp: Connection, report: Callable[[str], None]) -> None:
    """Calls `report` once for each hold, or again after it has failed."""
    query = SQL("SELECT min(held) FROM dsp_pipeline.delete_guard WHERE NOT is_reported")
    if why := value(dsp, query):
        report(why)
        dsp.execute("UPDATE dsp_pipeline.delete_guard SET is_reported = held IS NOT NULL")
