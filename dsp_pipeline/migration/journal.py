"""The journal on geo-target, through which every change reaches dsp-db, the KPIs and the flags.

The two targets share no transaction. So a change is journalled in the transaction that makes it,
and each later step is an idempotent reader of the entries that it has not finished.
"""

from collections.abc import Sequence

from psycopg.sql import Composable

from dsp_pipeline.migration.table import MIRRORED, PROPERTIES
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.postgres import Connection, one, run, value
from dsp_pipeline.services.sql import fragment


def consumers(table_name: str) -> list[str]:
    if table_name not in MIRRORED:
        return ["kpis", "flags"]
    return ["dsp_db", "kpis", "flags"] if table_name == PROPERTIES else ["dsp_db", "flags"]


def awaits(table_name: str) -> Composable:
    return fragment("{}::text[]", consumers(table_name))


def record_everything(geo: Connection, table_name: str) -> None:
    """Has every consumer go over the whole table."""
    query = "INSERT INTO dsp_pipeline.journal (table_name, kind, awaits) VALUES ({}, 'repair', {})"
    run(geo, fragment(query, table_name, awaits(table_name)))


def record_repairs(geo: Connection, table_name: str, ids: Sequence[str]) -> int:
    """Has dsp-db and the KPIs go over rows that geo-target, and so the files, have right.

    An id that geo-target lacks is passed over: only the sweep, with its guard, may delete.
    """
    query = (
        "INSERT INTO dsp_pipeline.journal (table_name, row_id, kind, awaits) "
        "SELECT {}, id, 'repair', array_remove({}, 'flags') FROM {} WHERE id = ANY ({}::text[])"
    )
    parts = table_name, awaits(table_name), dsp_table(table_name), list(ids)
    return run(geo, fragment(query, *parts)).rowcount


def is_waiting(geo: Connection, condition: Composable) -> bool:
    query = fragment("SELECT EXISTS (SELECT FROM dsp_pipeline.ready_entry WHERE {})", condition)
    return bool(value(geo, query))


def finish(geo: Connection, dsp: Connection, consumer: str, condition: Composable) -> None:
    """Call once the consumer's writes to dsp-db have committed."""
    if is_waiting(geo, condition):
        advance_pairing(geo, dsp)
        query = "UPDATE dsp_pipeline.ready_entry SET awaits = array_remove(awaits, {}) WHERE {}"
        run(geo, fragment(query, consumer, condition))


def purge(geo: Connection, retention_days: int) -> int:
    query = (
        "DELETE FROM dsp_pipeline.journal "
        "WHERE changed_at < now() - make_interval(days => {}) AND cardinality(awaits) = 0"
    )
    return run(geo, fragment(query, retention_days)).rowcount


def _counter(geo: Connection) -> int:
    return int(value(geo, fragment("SELECT counter FROM dsp_pipeline.pairing")))


def advance_pairing(geo: Connection, dsp: Connection) -> None:
    """Call before one target records that the other has something.

    A crash between any two of these commits leaves the pair agreeing. A backup of either target
    from before them does not agree with the other.
    """
    widen = "UPDATE dsp_pipeline.pairing SET high = greatest(high, {}) + 1 RETURNING high"
    counter = value(dsp, fragment(widen, _counter(geo)))
    run(geo, fragment("UPDATE dsp_pipeline.pairing SET counter = {}", counter))
    run(dsp, fragment("UPDATE dsp_pipeline.pairing SET low = {}", counter))


def targets_agree(geo: Connection, dsp: Connection) -> bool:
    low, high = one(dsp, fragment("SELECT low, high FROM dsp_pipeline.pairing"))
    return bool(low <= _counter(geo) <= high)
