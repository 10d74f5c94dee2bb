"""The territory flags on dsp-db, and which of them the journal concerns."""

from collections.abc import Iterable
from typing import Any

from psycopg.sql import SQL, Composable

from dsp_pipeline.services.catalogue import dsp_table, table_exists
from dsp_pipeline.services.postgres import Connection, run, values
from dsp_pipeline.services.sql import fragment, statement


def state_ids(dsp: Connection) -> list[str]:
    """The level 2 ids; none before the first migration."""
    table = dsp_table("territory_level_2")
    if not table_exists(dsp, table):
        return []
    return values(dsp, fragment("SELECT id FROM {} ORDER BY id", table))


def affected(geo: Connection, entries: Composable) -> list[Any]:
    """Level, id and state of each territory whose files these unfinished entries change."""
    properties: Composable = dsp_table("area_of_interest")
    if not table_exists(geo, dsp_table("area_of_interest")):
        properties = SQL("(SELECT '' AS id, '' AS territory_level_3_id)")
    query = statement("select_affected_territories", condition=entries, properties=properties)
    return run(geo, query).fetchall()


def raise_flags(dsp: Connection, territories: Iterable[tuple[int, str]]) -> None:
    """Takes pairs of level and id."""
    wanted = list(territories)
    with dsp.transaction():
        for level in 2, 3:
            ids = [id for its_level, id in wanted if its_level == level]
            run(dsp, statement("raise_flags", table=dsp_table(f"territory_level_{level}"), ids=ids))
