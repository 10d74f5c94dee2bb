"""Finds the deletes and the edits that no date shows, at a fraction of a reconciliation's cost.

It trusts the targets, and looks only for what has happened at the source since the last scan.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from dsp_pipeline.db.batches import each_batch
from dsp_pipeline.db.postgres import ROW_ERRORS, values
from dsp_pipeline.db.sql import TRUE, fragment
from dsp_pipeline.errors import DeleteGuardError
from dsp_pipeline.migration.journal import entries
from dsp_pipeline.migration.load.copier import Copied, Copier
from dsp_pipeline.migration.load.incremental import is_unfinished
from dsp_pipeline.migration.load.reject_guard import guard_rejects
from dsp_pipeline.migration.reconcile import compare, delete_guard
from dsp_pipeline.migration.reconcile.scope import Scope
from dsp_pipeline.migration.reconcile.sweep import Sweep
from dsp_pipeline.migration.source import changed_rows, scan_status
from dsp_pipeline.migration.source.scan_status import ScanStatus
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle

T = TypeVar("T")


@dataclass(frozen=True)
class Swept:
    rows_deleted: int = 0
    #: These rows were inserted or edited at the source with no new date.
    undated_rows: int = 0
    tables_scanned: int = 0
    scan_seconds: float = 0


def scan_tables(cycle: Cycle, only_pending: bool, confirm_deletes: bool) -> Swept:
    """Scans every table, whatever the counters say, or with `only_pending` those that need it."""
    statuses = {
        name: scan_status.scan_status(cycle.source, cycle.dsp, table, cycle.limits)
        for name, table in cycle.tables.items()
        if not is_unfinished(cycle.geo, cycle.dsp, table)
    }
    if only_pending and not any(status.reason for status in statuses.values()):
        return Swept()
    # Held deletes are looked for again, as they go together with any new ones.
    due = {name: s for name, s in statuses.items() if s.reason or s.held or not only_pending}
    scan = _Scan(cycle, confirm_deletes)
    earlier_entry = entries.latest(cycle.geo)
    for name, status in due.items():
        read_before = scan.copied.read
        if status.may_have_edits or status.oldest_xid or not only_pending:
            scan.copy_edits(cycle.tables[name], status)
        scan.compare_keys(cycle.tables[name])
        guard_rejects(cycle, cycle.tables[name], scan.copied.read - read_before)
    deleted = scan.finish()
    for name, status in due.items():
        entries.backdate(cycle.geo, name, earlier_entry, status.unchanged_at)
        cycle.change_guard.finish(cycle.geo, cycle.tables[name], TRUE)
        scan_status.save(cycle.dsp, name, status.counters)
    if only_pending:
        scan_status.count_search_time(cycle.dsp, scan.seconds)
    return Swept(deleted, scan.copied.changed, len(due), round(scan.seconds, 3))


class _Scan:
    def __init__(self, cycle: Cycle, confirm_deletes: bool) -> None:
        self._cycle = cycle
        self._sweep = Sweep(cycle, None, confirm_deletes)
        self.copied = Copied()
        #: This time was spent on searching whole tables. Copying what is found does not count.
        self.seconds = 0.0
        self._seconds_on_deletes = 0.0

    def _timed(self, found: Iterable[T]) -> Iterator[T]:
        """Yields what is found, and adds the time that takes to `seconds`.

        It is meant for `each_batch`, which takes everything before any work on it begins.
        """
        started = time.monotonic()
        try:
            yield from found
        finally:
            self.seconds += time.monotonic() - started

    def copy_edits(self, table: Table, status: ScanStatus) -> None:
        copier = Copier(self._cycle, table)
        try:
            self.copied.add(copier.copy_many(self._timed(self._edited(table, status.oldest_xid))))
        except ROW_ERRORS:
            # The source cannot even digest some row. Reading them all sets that one aside.
            self.copied.add(copier.copy_isolating(TRUE))

    def _edited(self, table: Table, oldest_xid: int | None) -> Iterator[str]:
        source, geo = self._cycle.source, self._cycle.geo
        if oldest_xid is not None:
            return changed_rows.by_xmin(source, table, oldest_xid)
        return (id for id, kind in changed_rows.by_contents(source, geo, table) if kind != "extra")

    def compare_keys(self, table: Table) -> None:
        cycle = self._cycle
        stored = "SELECT id FROM {} WHERE id = ANY ({}::text[])"
        found = self._timed(changed_rows.by_keys(cycle.source, cycle.geo, table))
        for batch in each_batch(found, cycle.limits.chunk_rows):
            missing = (id for id, kind in batch if kind == "missing")
            self.copied.add(Copier(cycle, table).copy_many(missing))
            extra = [id for id, kind in batch if kind == "extra"]
            started = time.monotonic()
            self._sweep.consider(table, values(cycle.geo, fragment(stored, table.target, extra)))
            self._seconds_on_deletes += time.monotonic() - started
        self._sweep.consider(table, compare.outdated(cycle.geo, table, Scope()))

    def finish(self) -> int:
        """Deletes the rows that are gone, and counts them.

        If the guard stops that, the run goes on.
        """
        # A row may have been waiting for one of those that were copied.
        if self.copied.changed:
            for table in self._cycle.tables.values():
                self.copied.add(Copier(self._cycle, table).retry_rejects())
        try:
            return sum(self._sweep.delete().values())
        except DeleteGuardError as error:
            delete_guard.hold(self._cycle.dsp, list(self._sweep.pending()), str(error))
            # Every scan will look for these rows again.
            self.seconds += self._seconds_on_deletes
            return 0
