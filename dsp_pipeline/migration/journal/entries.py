"""The journal on geo-target, through which every change reaches dsp-db, the KPIs and the flags.

The two targets share no transaction. So a change is journalled in the transaction that makes it,
and each later step is an idempotent reader of the entries that it has not finished.
"""

from collections.abc import Sequence
from datetime import datetime

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.migration.journal_readers import READERS
from dsp_pipeline.portal import pairing
from dsp_pipeline.portal.tables import LEVELS, ON_BOTH_TARGETS, dsp_table, is_reference, link_of


def readers_of(table_name: str) -> list[str]:
    """Returns those who must finish each of a table's entries, in the order of their turns.

    Each takes the entries of which it is the first remaining reader, and then calls `finish`.
    `dsp_db` is part of every step that writes. The others are steps of their own.
    """
    if is_reference(table_name):
        return []
    names = ["dsp_db"] if table_name in ON_BOTH_TARGETS else []
    for reader in READERS:
        if reader.reads_territories or table_name not in LEVELS:
            names.append(reader.name)
    return names


def due_to(reader: str) -> Composable:
    """Returns the condition on the entries that a reader is to take next."""
    return fragment("awaits[1] = {}", reader)


def record_everything(geo: Connection, table_name: str) -> None:
    """Has every reader go over the whole table."""
    query = "INSERT INTO dsp_pipeline.journal (table_name, kind, awaits) VALUES ({}, 'repair', {})"
    run(geo, fragment(query, table_name, readers_of(table_name)))


def record_repairs(geo: Connection, table_name: str, ids: Sequence[str]) -> int:
    """Has the readers go over rows that geo-target, and so the files, have right.

    An id that geo-target lacks is passed over: only the sweep, with its guard, may delete.
    """
    link = link_of(table_name)
    readers = readers_of(table_name)
    # A territory's flag lives in its damaged row on dsp-db, and may have been lost with it.
    is_territory = table_name in LEVELS
    query = statement(
        "migration/journal/record_repairs",
        table=dsp_table(table_name),
        table_name=table_name,
        ids=list(ids),
        parent=Identifier(link.column) if link and is_territory else None,
        readers=[reader for reader in readers if is_territory or reader != "flags"],
    )
    return run(geo, query).rowcount


def is_waiting(geo: Connection, condition: Composable) -> bool:
    query = fragment("SELECT EXISTS (SELECT FROM dsp_pipeline.ready_entry WHERE {})", condition)
    return bool(value(geo, query))


def waiting_since(geo: Connection, condition: Composable) -> datetime | None:
    """Returns the time of the oldest change among the unfinished entries that meet a condition."""
    query = statement("migration/journal/select_waiting_since", condition=condition)
    since: datetime | None = value(geo, query)
    return since


def latest(geo: Connection) -> int:
    return int(value(geo, fragment("SELECT coalesce(max(seq), 0) FROM dsp_pipeline.journal")))


def backdate(geo: Connection, table_name: str, after: int, since: datetime | None) -> None:
    """Notes from when the changes after an entry may have waited. Only the oldest wait is read."""
    parts = {"table_name": table_name, "after": after, "since": since}
    run(geo, statement("migration/journal/backdate_entry", **parts))


def finish(geo: Connection, dsp: Connection, reader: str) -> None:
    """Marks a reader's due entries as read. Call it once its writes to dsp-db have committed."""
    if is_waiting(geo, due_to(reader)):
        pairing.advance_counter(geo, dsp)
        query = "UPDATE dsp_pipeline.ready_entry SET awaits = awaits[2:] WHERE {}"
        run(geo, fragment(query, due_to(reader)))


def purge(geo: Connection, retention_days: int) -> None:
    run(geo, statement("migration/journal/purge_entries", days=retention_days))
