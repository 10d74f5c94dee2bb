"""PostgreSQL's counts of the writes to a table: a cheap hint that something has happened.

They include work that was rolled back, and a session reports them some seconds after its
transaction. So they are read before a scan: a write that the scan misses is counted later.
"""

from dataclasses import dataclass

from psycopg.sql import SQL

from dsp_pipeline.db.postgres import Source, lock_tables_of, one
from dsp_pipeline.db.sql import statement
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal.signatures import signature


@dataclass(frozen=True)
class WriteCounters:
    """A table's counts of writes.

    They are summed over its partitions, the tables under a view, and those that a filter reads.
    """

    #: While this stays the same, a changed row has a new xmin.
    identity: str
    #: It changes when the counters start again from zero.
    counted_since: str
    inserted: int
    updated: int
    deleted: int
    #: All earlier transactions have ended, but for those listed. These ids have 64 bits.
    next_xid: int
    running_xids: list[int]
    #: It says why writes are not counted, or is None.
    why_uncounted: str | None


def read_counters(source: Source, table: Table) -> WriteCounters:
    with source.reading() as connection:
        lock_tables_of(connection, source_rows.select(table.origin, SQL("*")))
        identity, *rest = one(connection, statement("migration/source/select_write_counters"))
    return WriteCounters(signature(table.signature, identity), *rest)


def may_change_unwritten(table: Table) -> bool:
    """Tells whether the table's rows may change with no write that is counted.

    A view or a filter may depend on the clock, or on a function that reads other tables.
    """
    where = table.origin.where.replace(" ", "").lower()
    return not table.origin.has_xmin or where not in ("1=1", "true")
