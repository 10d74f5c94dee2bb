"""The copied tables, and how each points at its parent."""

from dataclasses import dataclass

from psycopg.sql import Identifier

from dsp_pipeline.config.screening import REFERENCE_PREFIX

LEVELS = ("territory_level_1", "territory_level_2", "territory_level_3")
PROPERTIES = "area_of_interest"
#: Parents come first. A layer's table is on geo-target only.
ON_BOTH_TARGETS = (*LEVELS, PROPERTIES)


def is_reference(name: str) -> bool:
    return name.startswith(REFERENCE_PREFIX)


def schema_of(name: str) -> str:
    """The references have a schema of their own, since the portal knows nothing of them."""
    return "dsp_reference" if is_reference(name) else "dsp"


def dsp_table(name: str) -> Identifier:
    return Identifier(schema_of(name), name.removeprefix(REFERENCE_PREFIX))


def qualified_name(name: str) -> str:
    return f"{schema_of(name)}.{name.removeprefix(REFERENCE_PREFIX)}"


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
    return None if is_reference(name) else Link("area_of_interest_id", PROPERTIES)
