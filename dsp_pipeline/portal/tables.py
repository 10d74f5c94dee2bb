"""The tables of schema `dsp`, and how each points at its parent."""

from dataclasses import dataclass

from psycopg.sql import Identifier

LEVELS = ("territory_level_1", "territory_level_2", "territory_level_3")
PROPERTIES = "area_of_interest"
#: Parents come first. A layer's table is on geo-target only.
ON_BOTH_TARGETS = (*LEVELS, PROPERTIES)


def dsp_table(name: str) -> Identifier:
    return Identifier("dsp", name)


@dataclass(frozen=True)
class Link:
    column: str
    parent: str


def link_of(name: str) -> Link | None:
    if name in LEVELS:
        level = LEVELS.index(name)
        return Link("parent_id", LEVELS[level - 1]) if level else None
    if name == PROPERTIES:
        return Link("territory_level_3_id", LEVELS[2])
    return Link("area_of_interest_id", PROPERTIES)
