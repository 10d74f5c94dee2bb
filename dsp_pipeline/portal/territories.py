"""The territory flags on dsp-db, and which of them the journal concerns."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import table_columns, table_exists
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.portal.tables import dsp_table


class OwnFilter(NamedTuple):
    """Says how a theme finds a row's territory, if not by the row's link."""

    table_name: str
    column: str
    #: It is true if the column holds a level 3 id. If not, the column holds a property's id.
    is_direct: bool


def read_own_filters(dsp: Connection) -> set[OwnFilter]:
    return {OwnFilter(*row) for row in run(dsp, SQL("TABLE dsp_pipeline.own_filter"))}


def save_own_filters(dsp: Connection, filters: set[OwnFilter], keep: bool) -> None:
    """Stores the filters for the migration, which does not read the themes.

    With `keep`, the earlier ones stay.
    """
    earlier = read_own_filters(dsp)
    insert = "INSERT INTO dsp_pipeline.own_filter VALUES ({}, {}, {}) ON CONFLICT DO NOTHING"
    for new in filters - earlier:
        run(dsp, fragment(insert, *new))
    delete = "DELETE FROM dsp_pipeline.own_filter AS f WHERE ROW(f.*) = ({}, {}, {})"
    if not keep:
        for old in earlier - filters:
            run(dsp, fragment(delete, *old))


def affected(geo: Connection, entries: Composable, filters: Iterable[OwnFilter] = ()) -> list[Any]:
    """Returns the level, id and state of each territory whose files these entries will change."""
    properties: Composable = dsp_table("area_of_interest")
    if not table_exists(geo, dsp_table("area_of_interest")):
        properties = SQL("(SELECT '' AS id, '' AS territory_level_3_id)")
    filtered = SQL("").join(
        statement(
            "portal/select_filtered_territories",
            table=dsp_table(it.table_name),
            identifier=Identifier(it.column),
            properties=properties,
            **it._asdict(),
        )
        for it in filters
        if it.column in table_columns(geo, dsp_table(it.table_name))
    )
    parts = {"condition": entries, "properties": properties, "filtered": filtered}
    return run(geo, statement("portal/select_affected_territories", **parts)).fetchall()


def raise_flags(
    dsp: Connection, territories: Iterable[tuple[int, str]], since: datetime | None = None
) -> None:
    """Flags territories.

    It takes pairs of level and id, and when the oldest of their changes was made.
    """
    wanted = list(territories)
    with dsp.transaction():
        for level in 2, 3:
            if ids := [id for its_level, id in wanted if its_level == level]:
                table = dsp_table(f"territory_level_{level}")
                parts = {"table": table, "level": level, "ids": ids, "since": since}
                run(dsp, statement("portal/raise_flags", **parts))
