"""Carries the date of each delivery to the municipalities whose properties it mostly holds."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, Source, pipe, run, value
from dsp_pipeline.db.sql import fragment, statement


class DatedDelivery(NamedTuple):
    name: str
    as_of: date | None
    imported_at: datetime
    #: Its properties have this key, and lie in this table of schema `imported` under these files.
    table: str
    key: str
    files: list[str]


def unrecorded(source: Source, geo: Connection) -> list[DatedDelivery]:
    """Returns the deliveries that have been imported since their date was last recorded."""
    with source.reading() as connection:
        if not value(connection, statement("imports/can_read", table="delivery")):
            return []
        query = statement("migration/source/select_deliveries")
        found = [DatedDelivery(*row) for row in run(connection, query)]
    seen = SQL("SELECT delivery, imported_at FROM dsp_pipeline.data_date WHERE level_3 IS NULL")
    recorded = set(map(tuple, run(geo, seen)))
    # A delivery with no date matters only if it may take the place of one that had.
    if not recorded and not any(delivery.as_of for delivery in found):
        return []
    return [it for it in found if (it.name, it.imported_at) not in recorded]


def record(source: Source, geo: Connection, deliveries: Sequence[DatedDelivery]) -> None:
    """Call it once geo-target has the deliveries' rows."""
    for delivery in deliveries:
        table = Identifier("imported", delivery.table)
        ids = "SELECT {}::text FROM {} WHERE import_file = ANY ({}::text[])"
        with source.reading() as connection, geo.transaction():
            run(geo, SQL("CREATE TEMP TABLE delivered (id text) ON COMMIT DROP"))
            if table_exists(connection, table):
                query = fragment(ids, Identifier(delivery.key), table, delivery.files)
                pipe(connection, query, geo, Identifier("delivered"))
            save = statement(
                "migration/source/save_data_dates",
                delivery=delivery.name,
                as_of=delivery.as_of,
                imported_at=delivery.imported_at,
            )
            run(geo, save)
