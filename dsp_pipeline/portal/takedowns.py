"""Requests to rebuild or delete the objects that may hold something withdrawn.

A request outlives any failure. `publishing/takedown.py` meets it.
"""

from collections.abc import Iterable

from psycopg.sql import Composable

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.portal.tables import dsp_table
from dsp_pipeline.portal.territories import raise_flags


def request(dsp: Connection, territories: Iterable[tuple[int, str]], properties: list[str]) -> None:
    """Takes pairs of a level and an id, and the properties that change files may hold."""
    pairs = list(territories)
    levels, ids = [level for level, _ in pairs], [id for _, id in pairs]
    _request(dsp, statement("portal/is_holding", levels=levels, ids=ids, properties=properties))


def request_everywhere(dsp: Connection) -> None:
    _request(dsp, TRUE)


def _request(dsp: Connection, condition: Composable) -> None:
    if table_exists(dsp, dsp_table("territory_level_3")):
        with dsp.transaction():
            requested = run(dsp, statement("portal/request_takedowns", condition=condition))
            raise_flags(dsp, [(level, id) for level, id in requested if id])


def read(dsp: Connection) -> dict[tuple[int, str], int]:
    """Gives the number of each request, by its territory's level and id."""
    rows = run(dsp, statement("portal/select_takedowns"))
    return {(level, id): number for level, id, number in rows}


def fulfil(dsp: Connection, territory: tuple[int, str], number: int) -> None:
    """A later request for the same territory stays."""
    delete = "DELETE FROM dsp_pipeline.takedown WHERE (level, id, request) = ({}, {}, {})"
    run(dsp, fragment(delete, territory[0], territory[1], number))
