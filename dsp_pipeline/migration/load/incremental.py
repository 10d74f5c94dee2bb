"""Loads what has changed in one table: in key-range chunks, in parallel, and resumably."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Any

from psycopg.sql import Composable, Identifier
from pydantic import BaseModel, Field

from dsp_pipeline.db.batches import chunk_bounds
from dsp_pipeline.db.introspection import has_rows
from dsp_pipeline.db.postgres import ROW_ERRORS, Connection, run, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ChangeGuardError
from dsp_pipeline.migration.journal import entries, versions
from dsp_pipeline.migration.load import reject_guard
from dsp_pipeline.migration.load.copier import Copied, Copier
from dsp_pipeline.migration.source import (
    changed_rows,
    checkpoints,
    row_security,
    scan_status,
    source_rows,
)
from dsp_pipeline.migration.source.write_counters import read_counters
from dsp_pipeline.migration.tables.table import Origin, Table
from dsp_pipeline.migration.targets import indexes
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import pairing
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS
from dsp_pipeline.runtime.workers import share_out


class Plan(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """What one load is to read. It is stored as JSON while the load runs.

    A resumed load ends with the checkpoint of its first attempt, because the chunks that were
    finished then may have been edited since.
    """

    #: The plan was made for this watermark. If an operator changes it, the plan is void.
    watermark: datetime | None
    since: datetime | None
    #: Rows dated from `since` up to this were read before. They are compared, not read again.
    read_until: datetime | None = None
    into_empty: bool
    checkpoint: checkpoints.Checkpoint = Field(validation_alias="mark", serialization_alias="mark")

    @property
    def reads_all(self) -> bool:
        return self.since is None and self.read_until is None

    def unread(self, origin: Origin) -> Composable:
        if self.read_until:
            return source_rows.changed_after(origin, self.read_until)
        return source_rows.changed_since(origin, self.since)


def incomplete_loads(geo: Connection) -> list[str]:
    return values(geo, fragment("SELECT table_name FROM dsp_pipeline.load ORDER BY 1"))


def is_unfinished(geo: Connection, dsp: Connection, table: Table) -> bool:
    """Tells whether the table has yet to be loaded whole with its present settings."""
    stored = checkpoints.read(dsp, table)[0]
    return not stored or stored.signature != table.signature or table.name in incomplete_loads(geo)


class Load:
    """One table's load. For each of `plans`, call `copy`, let dsp-db follow, and call `finish`."""

    def __init__(self, cycle: Cycle, table: Table) -> None:
        self._cycle = cycle
        self._table = table
        self._geo = cycle.geo
        self._dsp = cycle.dsp
        self._this = fragment("table_name = {}", table.name)
        self._was_incomplete = table.name in incomplete_loads(cycle.geo)

    def plans(self) -> Iterator[Plan]:
        """Yields the plan of an interrupted load, if it still holds, and then a new one."""
        start = statement("migration/load/start_load", table_name=self._table.name)
        earlier = value(self._geo, start)
        if earlier and self._still_holds(plan := Plan.model_validate_json(earlier)):
            self._cycle.progress.info(f"{self._table.name}: resuming an interrupted load.")
            yield plan
            run(self._geo, start)
        yield self._new_plan()

    def _still_holds(self, plan: Plan) -> bool:
        stored, watermark = checkpoints.read(self._dsp, self._table)
        distrusted = stored is not None and not stored.signature
        return (
            plan.checkpoint.signature == self._table.signature
            and plan.watermark == watermark
            and (plan.reads_all or not distrusted)
            and has_rows(self._geo, self._table.target)
        )

    def _new_plan(self) -> Plan:
        cycle = self._cycle
        table = self._table
        origin = self._table.origin
        seen = checkpoints.source_status(cycle.source, self._dsp, table, cycle.lookback)
        empty = not has_rows(self._geo, table.target)
        if empty:
            versions.note_empty_table(self._geo, table.name)
            # A first load sees all that a scan would.
            scan_status.save(self._dsp, table.name, read_counters(cycle.source, table))
        plan = Plan(
            watermark=seen.watermark,
            since=None if empty else checkpoints.window_start(seen.start, cycle.lookback),
            read_until=None if empty else seen.read_until,
            into_empty=empty,
            checkpoint=checkpoints.next_checkpoint(cycle.source, table, seen, cycle.lookback),
        )
        for name, transaction in plan.checkpoint.open_transactions.items():
            if datetime.now(UTC) - transaction.first_seen > checkpoints.LONG_TRANSACTION:
                cycle.progress.warn(
                    f"{table.name}: a transaction at the source ({name}) has been open since "
                    f"{transaction.first_seen:%Y-%m-%d %H:%M} UTC or earlier. When it ends, all "
                    "rows changed since it began are compared again."
                )
        first_keys: list[str | None] = []
        if seen.reason or empty:
            key = Identifier(origin.key.name)
            size = cycle.limits.chunk_rows
            with cycle.source.reading() as source:
                bounds = chunk_bounds(
                    source, source_rows.filtered(origin), key, size, plan.unread(origin)
                )
            first_keys = [None, *dict.fromkeys(bounds)]
        save = statement(
            "migration/load/plan_load",
            table_name=table.name,
            plan=plan.model_dump_json(),
            first_keys=first_keys,
            next_keys=[*first_keys[1:], *first_keys[:1]],
        )
        run(self._geo, save)
        if empty:
            row_security.accept(cycle.source, self._dsp, table)
        if empty and len(first_keys) > 1:
            indexes.defer(cycle.databases.locks(self._geo), table.name)
        return plan

    def copy(self, plan: Plan) -> Copied:
        copier = Copier(self._cycle, self._table)
        try:
            copied = self._copy_chunks(plan)
            late = self._copy_late_rows(copier, plan)
        except ChangeGuardError:
            if not self._was_incomplete:
                # A load that has written nothing need not hold up a withdrawal or another state.
                untouched = "DELETE FROM dsp_pipeline.load WHERE {} AND rows_read = 0"
                run(self._geo, fragment(untouched, self._this))
            raise
        copied.add(late)
        if not plan.into_empty:
            scan_status.count_loaded(self._dsp, self._table.name, copied.inserted, copied.updated)
        if not plan.reads_all and copied.read and not self._table.origin.key_is_unique:
            # All rows with no key are listed as one reject, so they are read together.
            copier.copy_ids([""])
        copied.add(copier.retry_rejects())
        end = "UPDATE dsp_pipeline.load SET copied = true, rows_read = rows_read + {} WHERE {}"
        run(self._geo, fragment(end, late.read, self._this))
        return copied

    def _copy_chunks(self, plan: Plan) -> Copied:
        cycle = self._cycle
        table = self._table
        origin = self._table.origin
        query = fragment(
            "SELECT * FROM dsp_pipeline.load_chunk WHERE {} ORDER BY number", self._this
        )
        chunks = run(self._geo, query).fetchall()
        finished = count(1)
        if len(chunks) > 1 and not plan.into_empty:
            Copier(cycle, table).guard_rows(source_rows.changed_since(origin, plan.since))
        # A day with no time does not tell how long a change has waited.
        is_timed = all(date.base != "date" for date in origin.dates)
        # The first features of a layer that was empty for a time belong in `dsp history`.
        is_first = plan.into_empty and (
            table.name in ON_BOTH_TARGETS
            or len(chunks) > 1
            or not versions.has_history(self._geo, table.name)
        )

        def copy(worker: Cycle, chunk: Any) -> Copied:
            def done(rows: int) -> Composable:
                return statement(
                    "migration/load/finish_chunk",
                    table_name=table.name,
                    number=chunk.number,
                    rows=rows,
                )

            condition = source_rows.in_range(origin, chunk.first_key, chunk.next_key)
            if not plan.reads_all:
                unread = fragment("{} AND {}", condition, plan.unread(origin))
                condition = source_rows.with_twins(origin, unread)
            copier = Copier(worker, table, dated_after=plan.read_until if is_timed else None)
            copied = copier.copy_chunk(condition, done, is_first)
            cycle.progress.advance(table.name, next(finished), len(chunks))
            return copied

        # Territories go one chunk at a time, since each may move the properties under it.
        threads = 1 if table.is_territory else cycle.limits.workers
        total = Copied()
        for copied in share_out(chunks, copy, cycle, cycle.worker, threads):
            total.add(copied)
        return total

    def _copy_late_rows(self, copier: Copier, plan: Plan) -> Copied:
        """Copies the rows that the last load did not see, though they are dated no later."""
        if plan.read_until is None:
            return Copied()
        source, table = self._cycle.source, self._table
        stored = checkpoints.read(self._dsp, table)[0]
        oldest_xid = stored.oldest_xid if stored else None
        earlier_entry = entries.latest(self._geo)
        try:
            late = changed_rows.late(
                source, self._geo, table, plan.since, plan.read_until, oldest_xid
            )
            copied = copier.copy_many(late)
        except ROW_ERRORS:
            # The source cannot even digest some row. Reading them all sets that one aside.
            copied = copier.copy_isolating(source_rows.changed_since(table.origin, plan.since))
        if copied.changed and self._cycle.settings.watches_undated_changes:
            scan = scan_status.scan_status(source, self._dsp, table, self._cycle.limits)
            entries.backdate(self._geo, table.name, earlier_entry, scan.unchanged_at)
        return copied

    def finish(self, plan: Plan, copied: Copied) -> None:
        """Moves the watermark, unless too many rows were set aside."""
        geo, table = self._geo, self._table
        in_all_attempts = fragment("SELECT rows_read FROM dsp_pipeline.load WHERE {}", self._this)
        read = value(geo, in_all_attempts)
        own = reject_guard.of_this_load(table)
        try:
            reject_guard.guard_rejects(self._cycle, table, read, own, plan.into_empty)
        except ChangeGuardError:
            # The load stays incomplete, and the next attempt reads these rows again.
            run(geo, fragment("UPDATE dsp_pipeline.load SET plan = NULL WHERE {}", self._this))
            raise
        if copied.read or copied.changed:
            pairing.advance_counter(geo, self._dsp)
        checkpoints.save(
            self._dsp, table, plan.checkpoint, copied.changed > 0, fresh=plan.into_empty
        )
        versions.start_history(geo, table.name)
        run(geo, fragment("DELETE FROM dsp_pipeline.load WHERE {}", self._this))
