"""Brings source rows to geo-target: stage, validate, and change those that differ."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count

import psycopg
import tenacity
from psycopg.sql import SQL, Composable

from dsp_pipeline.db.batches import Sample, each_batch, isolate
from dsp_pipeline.db.introspection import has_rows
from dsp_pipeline.db.postgres import ROW_ERRORS, first_line, run, stream_ids, values
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.journal.change_guard import DrasticChanges, find_drastic_changes
from dsp_pipeline.migration.journal.changes import change_rows
from dsp_pipeline.migration.load.placement import Placement
from dsp_pipeline.migration.load.staging import STAGED, ids_where, stage
from dsp_pipeline.migration.source import key_changes, source_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets import indexes
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal.tables import PROPERTIES

#: With this many, a unique column was numbered anew, and its index would refuse every chunk.
_MAX_CLASHES = 100
#: This many are enough to tell a share of 20% from one of 19% or 21%.
_SAMPLE_ROWS = 10_000
#: It takes the number of rows read, and returns the statement that records a chunk as finished.
Done = Callable[[int], Composable]


@dataclass
class Copied:
    read: int = 0
    inserted: int = 0
    updated: int = 0
    #: These ids were asked for, but the source does not have them or they were rejected.
    not_copied: list[str] = field(default_factory=list)
    #: This is the oldest date among the changes that were found by their dates.
    oldest_date: datetime | None = None

    @property
    def changed(self) -> int:
        return self.inserted + self.updated

    def add(self, other: "Copied") -> None:
        self.read += other.read
        self.inserted += other.inserted
        self.updated += other.updated
        self.oldest_date = min(filter(None, (self.oldest_date, other.oldest_date)), default=None)


class Copier:
    def __init__(
        self,
        cycle: Cycle,
        table: Table,
        among: Composable = TRUE,
        dated_after: datetime | None = None,
    ) -> None:
        """`among` is the run's share of the table. A date after `dated_after` is a change's."""
        self._guard = cycle.change_guard
        self._among = among
        self._dated_after = dated_after
        self.table = table
        self._source = cycle.source
        self._geo = cycle.geo
        self._placement = Placement(cycle.geo, cycle.tables)
        self._locks = cycle.databases.locks(cycle.geo)
        self._progress, self._chunk_rows = cycle.progress, cycle.limits.chunk_rows

    def copy_chunk(self, condition: Composable, done: Done, first_load: bool) -> Copied:
        """Copies the rows that meet a condition, and runs `done` in the same transaction."""
        try:
            return self._patiently(lambda: self._copy(condition, [], done, first_load))
        except ROW_ERRORS:
            copied = self.copy_isolating(condition)
            run(self._geo, done(copied.read))
            return copied

    def copy_isolating(self, condition: Composable) -> Copied:
        """Copies the rows by their ids, which is slow but sets apart those a database refuses."""
        return self.copy_many(ids_where(self._source, self.table, condition))

    def copy_many(self, ids: Iterable[str], at_least: int = 1) -> Copied:
        total = Copied()
        sample = Sample(_SAMPLE_ROWS)
        batches = each_batch(sample.watch(ids), max(self._chunk_rows, at_least))
        for number, batch in enumerate(batches):
            if number == 0 and sample.total > len(batch):
                self._guard_by(sample)
            total.add(self.copy_ids(batch))
        return total

    def guard_rows(self, condition: Composable) -> None:
        """Has the change guard judge a sample. Call it before copying these rows in chunks."""
        if not self._guard.is_confirmed:
            sample = Sample(_SAMPLE_ROWS)
            deque(sample.watch(ids_where(self._source, self.table, condition)), maxlen=0)
            self._guard_by(sample)

    def _guard_by(self, sample: Sample) -> None:
        """Raises if the sample shows too many drastic changes.

        The guard also sees each chunk, but could then stop a load only part of the way.
        """
        geo, table = self._geo, self.table
        changes = DrasticChanges(is_estimate=sample.total > len(sample.ids))

        def attempt(ids: Sequence[str]) -> None:
            with geo.transaction(force_rollback=True):
                self._stage(source_rows.with_ids(table.origin, ids))
                changes.add(find_drastic_changes(geo, table, table.target))

        if sample.ids and not self._guard.is_confirmed and has_rows(geo, table.target):
            isolate(sample.ids, attempt)
            changes.rows = round(changes.rows * sample.total / len(sample.ids))
            self._guard.check(geo, table, self._among, changes)

    def retry_rejects(self) -> Copied:
        """Copies the rejects again.

        They do not count as read, since no change at the source has asked for them.
        """
        ids = rejects.ids_where(self.table.name, SQL("step = 'load' AND rejected GROUP BY row_id"))
        # Rows that have swapped unique values can only be written together, so the batch is large.
        retried = self.copy_many(stream_ids(self._geo, ids), at_least=10_000)
        return Copied(0, retried.inserted, retried.updated)

    def copy_ids(self, ids: Sequence[str]) -> Copied:
        """Reads rows by id from the whole source, whatever their dates."""
        total = Copied()
        clashes = count(1)

        def attempt(batch: Sequence[str]) -> None:
            condition = source_rows.with_ids(self.table.origin, batch)
            try:
                copied = self._patiently(lambda: self._copy(condition, list(batch)))
            except psycopg.errors.UniqueViolation as error:
                if next(clashes) >= _MAX_CLASHES:
                    indexes.suspend_copy(self._locks, self.table.name, error.diag.constraint_name)
                raise
            total.add(copied)
            total.not_copied += copied.not_copied

        refused = isolate(ids, attempt)
        rejects.save_refusals(self._geo, self.table.name, "load", refused)
        total.read += len(refused)
        total.not_copied += refused
        return total

    def _patiently(self, copy: Callable[[], Copied]) -> Copied:
        """Calls `copy`, and tries again if a replica cancels a read or a connection is dropped."""

        def may_pass(error: BaseException) -> bool:
            if isinstance(error, (*ROW_ERRORS, psycopg.errors.LockNotAvailable)):
                return False
            return isinstance(error, psycopg.OperationalError) and not self._geo.closed

        def tell(state: tenacity.RetryCallState) -> None:
            if state.outcome and (error := state.outcome.exception()):
                self._progress.warn(f"A chunk failed and is tried again: {first_line(error)}.")

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(may_pass),
            # The pauses last 0.2, 1 and 5 seconds.
            wait=tenacity.wait_exponential(multiplier=0.2, exp_base=5),
            stop=tenacity.stop_after_attempt(4),
            before_sleep=tell,
            reraise=True,
        )
        return retrying(copy)

    def _stage(self, condition: Composable) -> int:
        read = stage(self._source, self._geo, self.table, condition)
        if self.table.name == PROPERTIES:
            self._placement.place_staged()
            if has_rows(self._geo, STAGED):
                key_changes.require_withdrawals_hold(self._source, self._geo, self.table)
        return read

    def _copy(
        self,
        condition: Composable,
        ids: list[str],
        done: Done | None = None,
        first_load: bool = False,
    ) -> Copied:
        geo, table = self._geo, self.table
        with geo.transaction():
            read = self._stage(condition)
            if read and not first_load:
                self._guard.admit_staged(geo, table, self._among)
            rejects.note_suspects(geo, table)
            changed = change_rows(
                geo,
                table.name,
                STAGED,
                [*table.columns, "geom"],
                first_load=first_load,
                dated_after=self._dated_after,
            )
            rejects.save(geo, table.name, "load", statement("migration/load/is_examined", ids=ids))
            self._placement.follow_borders(changed.new_borders or [])
            absent = fragment("SELECT unnest({}::text[]) EXCEPT SELECT id FROM staged", ids)
            not_copied = values(geo, absent) if ids else []
            if done:
                run(geo, done(read))
        return Copied(read, changed.inserted, changed.updated, not_copied, changed.oldest_date)
