"""Decides from where to read a table so that no committed change is missed.

A date says when a row was stamped, not when it became visible. So beside the watermark, each
transaction that is open at the source is remembered with a *floor*: the mark of the last load at
which it had not begun, which its rows cannot predate. When it has ended, reading starts there.
"""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from psycopg.sql import Identifier
from pydantic import BaseModel

from dsp_pipeline.migration import source_rows
from dsp_pipeline.migration.table import Origin, Table
from dsp_pipeline.services.digest import row_digest
from dsp_pipeline.services.postgres import Connection, Source, one, run, value
from dsp_pipeline.services.sql import column_list, fragment, statement

SYNC_STATE = Identifier("data_migration", "batch_job_execution_sync_state")
LONG_TRANSACTION = timedelta(hours=1)


class OpenTransaction(BaseModel, frozen=True):
    #: None if it was already open when the pipeline first looked.
    floor: datetime | None
    first_seen: datetime


class Mark(BaseModel, frozen=True):
    """What one load leaves for the next. Stored as JSON."""

    signature: str
    #: The latest date read, never later than the source's clock.
    latest: datetime | None = None
    #: Of the rows that the next load would read again.
    fingerprint: str | None = None
    open_transactions: dict[str, OpenTransaction] = {}


@dataclass(frozen=True)
class Survey:
    """The source as it is now, against what is stored."""

    stored: Mark | None
    watermark: datetime | None
    clock: datetime
    transactions: list[str]
    #: The mark to read from, before the lookback. None: every row.
    start: datetime | None
    #: Why the table needs reading, or None.
    reason: str | None


def read(dsp: Connection, table: Table) -> tuple[Mark | None, datetime | None]:
    """Our mark and the Java jobs' watermark."""
    row = one(
        dsp, statement("migration/select_mark", table_name=table.name, sync_key=table.sync_key)
    )
    return Mark.model_validate_json(row.state) if row.state else None, row.watermark


def save(dsp: Connection, table: Table, mark: Mark, changed: bool, fresh: bool) -> None:
    with dsp.transaction():
        state = mark.model_dump_json()
        run(dsp, statement("migration/save_mark", table_name=table.name, state=state))
        if mark.latest:
            query = statement(
                "migration/save_watermark",
                sync_key=table.sync_key,
                source_table=table.origin.written,
                watermark=mark.latest,
                changed=changed,
                fresh=fresh,
            )
            run(dsp, query)


def distrust(dsp: Connection, table_name: str) -> None:
    """Makes the next load read every row."""
    state = Mark(signature="").model_dump_json()
    run(dsp, statement("migration/save_mark", table_name=table_name, state=state))


def window_start(mark: datetime | None, lookback: timedelta) -> datetime | None:
    return mark - lookback if mark else None


def survey(source: Source, dsp: Connection, table: Table, lookback: timedelta) -> Survey:
    stored, watermark = read(dsp, table)
    clock, transactions = _observe(source, patient=stored is None or stored.latest is None)

    def found(start: datetime | None, reason: str | None) -> Survey:
        return Survey(stored, watermark, clock, transactions, start, reason)

    if stored is None:
        # A watermark of the Java jobs that a row has pushed into the future vouches for nothing.
        usable = watermark if watermark and watermark <= clock else None
        return found(usable, "it has not been loaded by this pipeline")
    if stored.signature != table.signature:
        return found(None, "its settings or its target have changed")
    floors = [t.floor for id, t in stored.open_transactions.items() if id not in transactions]
    start = _earliest([stored.latest, watermark, *floors])
    if start != stored.latest:
        return found(start, "a long transaction has ended, or its watermark was set back")
    same = stored.fingerprint == _fingerprint(source, table, window_start(start, lookback))
    return found(start, None if same else "it has new or edited rows")


def next_mark(source: Source, table: Table, seen: Survey, lookback: timedelta) -> Mark:
    """What to store once the rows from `seen.start` on are copied. Take it before reading them."""
    stored = seen.stored or Mark(signature="")
    latest = latest_date(source, table.origin, seen.start, seen.clock) or seen.start
    fingerprint = stored.fingerprint
    if seen.reason or latest != stored.latest:
        fingerprint = _fingerprint(source, table, window_start(latest, lookback))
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
    return Mark(
        signature=table.signature,
        latest=latest,
        fingerprint=fingerprint,
        open_transactions=transactions,
    )


def _earliest(marks: list[datetime | None]) -> datetime | None:
    return None if None in marks else min(mark for mark in marks if mark)


def _observe(source: Source, patient: bool) -> tuple[datetime, list[str]]:
    """With no earlier mark, an open transaction costs a second full read: give it a moment."""

    def look() -> tuple[datetime, list[str]]:
        with source.snapshot() as connection:
            clock, transactions = one(connection, statement("migration/select_open_transactions"))
        return clock, transactions

    clock, transactions = look()
    for _ in range(5 if patient else 0):
        if transactions:
            time.sleep(0.1)
            clock, transactions = look()
    return clock, transactions


def latest_date(
    source: Source, origin: Origin, start: datetime | None, clock: datetime
) -> datetime | None:
    zone, found = ZoneInfo(origin.zone), []
    with source.snapshot() as connection:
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


def _fingerprint(source: Source, table: Table, since: datetime | None) -> str:
    """Unlike `max(date) > mark`, this sees ties, and does not fire for ever on a future date."""
    origin = table.origin
    names = [origin.key.name, *(column.name for column in origin.dates)]
    shapes = []
    if source_rows.has_coarse_dates(origin):
        names += [field.source.name for field in table.fields if field.source]
        shapes = [fragment("{}::geometry", Identifier(origin.geometry.name))]
    total = fragment("concat(count(*), ' ', sum({}))", row_digest(column_list(names), *shapes))
    query = source_rows.select(origin, total, source_rows.changed_since(origin, since))
    with source.snapshot() as connection:
        return str(value(connection, query))
