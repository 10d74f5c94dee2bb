"""Loads what has changed in one table: in key-range chunks, in parallel, and resumably."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any

from psycopg.sql import SQL, Composable, Identifier
from pydantic import BaseModel

from dsp_pipeline.errors import GuardError
from dsp_pipeline.migration import copier, findings, indexes, journal, marks, mirror, source_rows
from dsp_pipeline.migration.copier import Copied
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import Table
from dsp_pipeline.services.catalogue import has_rows
from dsp_pipeline.services.postgres import Databases, run, stream_ids, value, values
from dsp_pipeline.services.sql import fragment, statement
from dsp_pipeline.services.workers import share_out


class _Plan(BaseModel, frozen=True):
    """Stored as JSON while the load runs.

    A resumed load ends with the mark of its first attempt, because the chunks that were finished
    then may have been edited since.
    """

    #: The watermark that the plan was made for. If an operator changes it, the plan is void.
    watermark: datetime | None
    since: datetime | None
    into_empty: bool
    mark: marks.Mark


@dataclass(frozen=True)
class Loaded:
    rows_read: int
    rows_inserted: int
    rows_updated: int
    #: These two are the table's totals, not this load's.
    rejects: int
    suspects: int
    watermark: datetime | None
    #: How far the watermark was behind the source when the load began.
    lag_seconds: float | None


def report(cycle: Cycle, table: Table, copied: Copied, before: datetime | None = None) -> Loaded:
    found = findings.counts(cycle.geo, table.name)
    watermark = marks.read(cycle.dsp, table)[1]
    lag = max(0.0, (watermark - before).total_seconds()) if watermark and before else None
    return Loaded(
        copied.read, copied.inserted, copied.updated, found.rejects, found.warnings, watermark, lag
    )


def load_table(cycle: Cycle, table: Table) -> Loaded:
    total, before = Copied(), marks.read(cycle.dsp, table)[1]
    start = statement("migration/start_load", table_name=table.name)
    if (earlier := value(cycle.geo, start)) and _still_holds(
        cycle, table, plan := _Plan.model_validate_json(earlier)
    ):
        cycle.progress.info(f"{table.name}: resuming an interrupted load.")
        total.add(_carry_out(cycle, table, plan))
        run(cycle.geo, start)
    total.add(_carry_out(cycle, table, _plan(cycle, table)))
    return report(cycle, table, total, before)


def is_unfinished(cycle: Cycle, table: Table) -> bool:
    """Whether the table has never been loaded with its present settings, or only in part."""
    stored = marks.read(cycle.dsp, table)[0]
    begun = fragment("SELECT true FROM dsp_pipeline.load WHERE table_name = {}", table.name)
    return stored is None or stored.signature != table.signature or bool(value(cycle.geo, begun))


def retry_rejects(cycle: Cycle, table: Table) -> Copied:
    ids = findings.of(table.name, SQL("step = 'load' AND rejected GROUP BY row_id"))
    return copier.copy_many(cycle, table, stream_ids(cycle.geo, ids))


def _still_holds(cycle: Cycle, table: Table, plan: _Plan) -> bool:
    stored, watermark = marks.read(cycle.dsp, table)
    distrusted = stored is not None and not stored.signature
    return (
        plan.mark.signature == table.signature
        and plan.watermark == watermark
        and not (distrusted and plan.since)
        and has_rows(cycle.geo, table.target)
    )


def _plan(cycle: Cycle, table: Table) -> _Plan:
    origin = table.origin
    seen = marks.survey(cycle.source, cycle.dsp, table, cycle.lookback)
    empty = not has_rows(cycle.geo, table.target)
    plan = _Plan(
        watermark=seen.watermark,
        since=None if empty else marks.window_start(seen.start, cycle.lookback),
        into_empty=empty,
        mark=marks.next_mark(cycle.source, table, seen, cycle.lookback),
    )
    for name, transaction in plan.mark.open_transactions.items():
        if datetime.now(UTC) - transaction.first_seen > marks.LONG_TRANSACTION:
            cycle.progress.warn(
                f"{table.name}: a transaction at the source ({name}) has been open since "
                f"{transaction.first_seen:%Y-%m-%d %H:%M} UTC or earlier. When it ends, all rows "
                "changed since it began are read again."
            )
    first_keys: list[str | None] = []
    if seen.reason or empty or source_rows.has_coarse_dates(origin):
        query = statement(
            "migration/select_chunk_bounds",
            key=Identifier(origin.key.name),
            rows=source_rows.filtered(origin),
            condition=source_rows.changed_since(origin, plan.since),
            size=cycle.settings.pipeline.chunk_rows,
        )
        with cycle.source.snapshot() as source:
            first_keys = [None, *dict.fromkeys(values(source, query))]
    save = statement(
        "migration/plan_load",
        table_name=table.name,
        plan=plan.model_dump_json(),
        first_keys=first_keys,
        next_keys=[*first_keys[1:], *first_keys[:1]],
    )
    run(cycle.geo, save)
    if empty and len(first_keys) > 1:
        indexes.defer(cycle.geo, table.name)
    return plan


def _carry_out(cycle: Cycle, table: Table, plan: _Plan) -> Copied:
    geo, this = cycle.geo, fragment("table_name = {}", table.name)
    copied = _copy_chunks(cycle, table, plan)
    if plan.since and copied.read and not table.origin.key_is_unique:
        copier.copy_ids(cycle, table, [""])
    retried = retry_rejects(cycle, table)
    copied.add(Copied(0, retried.inserted, retried.updated))
    ending = "UPDATE dsp_pipeline.load SET copied = true WHERE {} RETURNING rows_read"
    read_in_all_attempts = value(geo, fragment(ending, this))
    _index_and_mirror(cycle, table)

    found, limits = findings.counts(geo, table.name), cycle.settings.pipeline
    read = max(read_in_all_attempts, found.new_rejects)
    if found.new_rejects > max(limits.max_reject_rows, read * limits.max_reject_percent / 100):
        # The load stays incomplete, and the next attempt reads these rows again.
        run(geo, fragment("UPDATE dsp_pipeline.load SET plan = NULL WHERE {}", this))
        raise GuardError(
            f"{table.name}: {found.new_rejects:,} of {read:,} rows were set aside, most for "
            f"{found.commonest}. The watermark stays. List them with `dsp rejects`, then mend the "
            "source or the settings, or raise pipeline.max-reject-percent."
        )
    if copied.read or copied.changed:
        journal.advance_pairing(geo, cycle.dsp)
    marks.save(cycle.dsp, table, plan.mark, changed=copied.changed > 0, fresh=plan.into_empty)
    run(geo, fragment("DELETE FROM dsp_pipeline.load WHERE {}", this))
    return copied


def _index_and_mirror(cycle: Cycle, table: Table) -> None:
    if not indexes.deferred(cycle.geo, table.name):
        mirror.catch_up(cycle)
        return
    connect, threads = Databases(cycle.settings).geo, cycle.settings.pipeline.workers
    with cycle.worker() as worker, ThreadPoolExecutor(1) as pool:
        building = pool.submit(indexes.rebuild, worker.geo, table.name, connect, threads)
        mirror.catch_up(cycle)
        building.result()


def _condition(table: Table, plan: _Plan, chunk: Any) -> Composable:
    origin = table.origin
    in_range = source_rows.in_range(origin, chunk.first_key, chunk.next_key)
    if plan.since is None:
        return in_range
    changed = fragment("{} AND {}", in_range, source_rows.changed_since(origin, plan.since))
    return source_rows.with_twins(origin, changed)


def _finish_chunk(table: Table, number: int, rows: int) -> Composable:
    return statement("migration/finish_chunk", table_name=table.name, number=number, rows=rows)


def _copy_chunks(cycle: Cycle, table: Table, plan: _Plan) -> Copied:
    query = "SELECT * FROM dsp_pipeline.load_chunk WHERE table_name = {} ORDER BY number"
    chunks, finished = run(cycle.geo, fragment(query, table.name)).fetchall(), count(1)

    def copy(worker: Cycle, chunk: Any) -> Copied:
        done = partial(_finish_chunk, table, chunk.number)
        condition = _condition(table, plan, chunk)
        copied = copier.copy_rows(worker, table, condition, done, plan.into_empty)
        cycle.progress.advance(table.name, next(finished), len(chunks))
        return copied

    # Territories go one chunk at a time, since each may move the properties under it.
    threads = 1 if table.is_territory else cycle.settings.pipeline.workers
    total = Copied()
    for copied in share_out(chunks, copy, cycle, cycle.worker, threads):
        total.add(copied)
    return total
