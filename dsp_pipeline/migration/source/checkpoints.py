"""Decides from where to read a table so that no committed change is missed.

A date says when a row was stamped, not when it became visible. So beside the watermark, a load's
checkpoint lists each transaction that was open at the source, with the watermark from before that
transaction began. Its rows cannot be older. When it has ended, reading starts there.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import tenacity
from psycopg.errors import FeatureNotSupported, InsufficientPrivilege, UndefinedFunction
from psycopg.sql import SQL, Identifier
from pydantic import BaseModel

from dsp_pipeline.db.checksums import row_digest
from dsp_pipeline.db.postgres import Connection, Source, one, run, value
from dsp_pipeline.db.sql import column_list, fragment, statement
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.selection import Selected
from dsp_pipeline.migration.tables.table import Origin, Table

WATERMARKS = Identifier("data_migration", "batch_job_execution_sync_state")
LONG_TRANSACTION = timedelta(hours=1)
TRANSACTION_ENDED = "a long transaction has ended"


class OpenTransaction(BaseModel, frozen=True):
    #: This is the watermark from before the transaction began. It is None if the transaction was
    #: open when the pipeline first looked.
    floor: datetime | None
    first_seen: datetime


class Checkpoint(BaseModel, frozen=True):
    """What one load leaves for the next. Stored as JSON in `dsp_pipeline.mark`."""

    signature: str
    #: This is the latest date read. It is never later than the source's clock.
    latest: datetime | None = None
    #: It is a digest of the rows that the next load would read again.
    fingerprint: str | None = None
    open_transactions: dict[str, OpenTransaction] = {}
    #: The load saw every row that an older transaction than this one wrote.
    oldest_xid: int | None = None


@dataclass(frozen=True)
class SourceStatus:
    """The source as it is now, against what is stored."""

    stored: Checkpoint | None
    watermark: datetime | None
    clock: datetime
    transactions: list[str]
    oldest_xid: int
    #: Reading starts at this date, less the lookback. If it is None, every row is read.
    start: datetime | None
    #: It says why the table needs reading, or is None.
    reason: str | None
    #: Rows up to this date have been read, but for late commits and ties. If it is None, they are
    #: read again.
    read_until: datetime | None = None


def read(dsp: Connection, table: Table | Selected) -> tuple[Checkpoint | None, datetime | None]:
    """Returns our checkpoint and the Java jobs' watermark."""
    row = one(
        dsp,
        statement(
            "migration/source/select_checkpoint", table_name=table.name, sync_key=table.sync_key
        ),
    )
    return Checkpoint.model_validate_json(row.checkpoint) if row.checkpoint else None, row.watermark


def _save(dsp: Connection, table_name: str, checkpoint: Checkpoint) -> None:
    saved = {"table_name": table_name, "checkpoint": checkpoint.model_dump_json()}
    run(dsp, statement("migration/source/save_checkpoint", **saved))


def save(dsp: Connection, table: Table, checkpoint: Checkpoint, changed: bool, fresh: bool) -> None:
    with dsp.transaction():
        _save(dsp, table.name, checkpoint)
        if checkpoint.latest:
            query = statement(
                "migration/source/save_watermark",
                sync_key=table.sync_key,
                source_table=table.origin.written,
                watermark=checkpoint.latest,
                changed=changed,
                fresh=fresh,
            )
            run(dsp, query)


def distrust(dsp: Connection, table_name: str) -> None:
    """Makes the next load read every row."""
    _save(dsp, table_name, Checkpoint(signature=""))


def window_start(date: datetime | None, lookback: timedelta) -> datetime | None:
    return date - lookback if date else None


def source_status(
    source: Source, dsp: Connection, table: Table, lookback: timedelta
) -> SourceStatus:
    stored, watermark = read(dsp, table)
    clock, transactions, xid = _observe(source, patient=stored is None or stored.latest is None)
    found = partial(SourceStatus, stored, watermark, clock, transactions, xid)
    if stored is None:
        # A watermark of the Java jobs that a row has pushed into the future vouches for nothing.
        usable = watermark if watermark and watermark <= clock else None
        return found(usable, "it has not been loaded by this pipeline")
    if stored.signature != table.signature:
        return found(None, "its settings or its target have changed")
    floors = [t.floor for id, t in stored.open_transactions.items() if id not in transactions]
    start = _earliest([stored.latest, watermark, *floors])
    if _earliest([stored.latest, watermark]) != stored.latest:
        return found(start, "its watermark was set back")
    if start != stored.latest:
        return found(start, TRANSACTION_ENDED, stored.latest)
    same = stored.fingerprint == _fingerprint(source, table, start, lookback)
    return found(start, None) if same else found(start, "it has new or edited rows", stored.latest)


def next_checkpoint(
    source: Source, table: Table, seen: SourceStatus, lookback: timedelta
) -> Checkpoint:
    """Returns the checkpoint to store once the rows from `seen.start` on are copied.

    Call it before reading them.
    """
    stored = seen.stored or Checkpoint(signature="")
    latest = latest_date(source, table.origin, seen.start, seen.clock) or seen.start
    fingerprint = stored.fingerprint
    if seen.reason or latest != stored.latest:
        fingerprint = _fingerprint(source, table, latest, lookback)
    # The clock may pass rows that were read before, and such a load reads none. A row that has
    # arrived since the last look must not enter the new fingerprint unread.
    only_moves = not seen.reason and latest != stored.latest
    if only_moves and _fingerprint(source, table, seen.start, lookback) != stored.fingerprint:
        latest, fingerprint = stored.latest, stored.fingerprint
    known = stored.open_transactions
    # A prepared transaction goes on under a new name, so it may be any of those seen before.
    oldest = _earliest([stored.latest, *(t.floor for t in known.values())])
    transactions = {
        id: known.get(id)
        or OpenTransaction(
            floor=oldest if id.startswith("prepared") else stored.latest, first_seen=seen.clock
        )
        for id in seen.transactions
    }
    return Checkpoint(
        signature=table.signature,
        latest=latest,
        fingerprint=fingerprint,
        open_transactions=transactions,
        oldest_xid=seen.oldest_xid if seen.reason else stored.oldest_xid,
    )


def _earliest(dates: list[datetime | None]) -> datetime | None:
    return None if None in dates else min(filter(None, dates))


def _observe(source: Source, patient: bool) -> Any:
    """Looks at the source, and if `patient`, gives open transactions a moment to end.

    At a first load, an open transaction would have all rows compared later.
    """
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda seen: bool(seen.transactions)),
        wait=tenacity.wait_fixed(0.1),
        stop=tenacity.stop_after_attempt(6 if patient else 1),
        # A transaction that stays open is no error, so the last look is the answer.
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    return retrying(_observe_once, source)


def _observe_once(source: Source) -> Any:
    try:
        return _look(source, SQL("pg_last_xact_replay_timestamp()"))
    except (FeatureNotSupported, InsufficientPrivilege, UndefinedFunction):
        # A managed server may withhold that function.
        return _look(source, SQL("NULL::timestamptz"))


def _look(source: Source, replayed_at: SQL) -> Any:
    query = statement("migration/source/select_open_transactions", replayed_at=replayed_at)
    with source.reading() as connection:
        return one(connection, query)


def latest_date(
    source: Source, origin: Origin, start: datetime | None, clock: datetime
) -> datetime | None:
    zone = ZoneInfo(origin.zone)
    found = []
    with source.reading() as connection:
        for column in origin.dates:
            name = Identifier(column.name)
            lower = source_rows.local_bound(column, origin.zone, start) if start else "0100-01-01"
            upper = source_rows.local_bound(column, origin.zone, clock)
            between = fragment("{} BETWEEN {} AND {}", name, lower, upper)
            latest = value(
                connection, source_rows.select(origin, fragment("max({})", name), between)
            )
            if latest and not isinstance(latest, datetime):
                latest = datetime.combine(latest, datetime.min.time())
            if latest:
                found.append(latest if latest.tzinfo else latest.replace(tzinfo=zone))
    return min(max(found), clock).astimezone(ZoneInfo("UTC")) if found else None


def _fingerprint(source: Source, table: Table, latest: datetime | None, lookback: timedelta) -> str:
    """Returns the number and a digest of the rows that the next load would read again.

    Unlike the latest date, this sees ties, and does not fire for ever on a future date.
    """
    origin = table.origin
    if not origin.dates:
        # No load reads such a table again. Scans find its changes.
        return ""
    since = window_start(latest, lookback)
    names = [origin.key.name, *(column.name for column in origin.dates)]
    shapes = []
    if source_rows.has_coarse_dates(origin, latest) and origin.has_xmin:
        names.append("xmin")
    elif source_rows.has_coarse_dates(origin, latest):
        names += [field.source.name for field in table.fields if field.source]
        shapes = [fragment("{}::geometry", Identifier(origin.geometry.name))]
    total = fragment("concat(count(*), ' ', sum({}))", row_digest(column_list(names), *shapes))
    query = source_rows.select(origin, total, source_rows.changed_since(origin, since))
    with source.reading() as connection:
        return str(value(connection, query))
