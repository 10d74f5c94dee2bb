"""Carries the date of each delivery to the municipalities whose properties it mostly holds."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, Source, pipe, run, value
from dsp_pipeline.db.sql import fragment, statement

#: Other borders put the properties into other municipalities, which then need the dates too.
_MUNICIPALITIES = SQL("SELECT md5(array_agg(id ORDER BY id)::text) FROM dsp.territory_level_3")


class DatedDelivery(NamedTuple):
    name: str
    as_of: date | None
    imported_at: datetime
    #: Its properties have this key, and lie in this table of schema `imported` under these files.
    table: str
    key: str
    files: list[str]


def unrecorded(source: Source, geo: Connection) -> list[DatedDelivery]:
    """Returns the deliveries whose date is not yet recorded for today's municipalities."""
    with source.reading() as connection:
        if not value(connection, statement("imports/can_read", table="delivery")):
            return []
        query = statement("migration/source/select_deliveries")
        found = [DatedDelivery(*row) for row in run(connection, query)]
    seen = "SELECT delivery, imported_at, municipalities FROM {} WHERE level_3 IS NULL"
    recorded = set(map(tuple, run(geo, fragment(seen, Identifier("dsp_pipeline", "data_date")))))
    # A delivery with no date matters only if it may take the place of one that had.
    if not recorded and not any(delivery.as_of for delivery in found):
        return []
    municipalities = value(geo, _MUNICIPALITIES)
    return [it for it in found if (it.name, it.imported_at, municipalities) not in recorded]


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
                municipalities=_MUNICIPALITIES,
            )
            run(geo, save)
