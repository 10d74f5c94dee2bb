"""Which rows belong to one state, by the source and by each target."""

from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration import source_rows
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import LEVELS, PROPERTIES, Table
from dsp_pipeline.services.postgres import value, values
from dsp_pipeline.services.sql import fragment

_ALL = SQL("true")


class Scope(NamedTuple):
    """Conditions on one table's rows.

    They need not agree with each other: a row that only one side counts in is a difference, and
    is then read by id from the whole source.
    """

    source: Composable = _ALL
    geo: Composable = _ALL
    dsp: Composable = _ALL

    @property
    def is_everything(self) -> bool:
        return self.geo is _ALL


def scope_of(cycle: Cycle, name: str, state: str | None) -> Scope:
    """Territories are few, and one may move between states, so they are always taken whole."""
    if state is None or name in LEVELS:
        return Scope()
    properties = _properties(cycle, state)
    if name == PROPERTIES:
        return properties
    linked = "area_of_interest_id IN (SELECT id FROM dsp.area_of_interest WHERE {})"
    at_source: Composable = _ALL
    if parent := cycle.tables.get(PROPERTIES):
        keys = source_rows.select(
            parent.origin, source_rows.key_text(parent.origin), properties.source
        )
        at_source = fragment("{}::text IN ({})", _link(cycle.tables[name]), keys)
    return Scope(at_source, fragment(linked, properties.geo))


def _link(table: Table) -> Composable:
    field = table.link_field
    return Identifier(field.source.name) if field and field.source else SQL("NULL")


def _properties(cycle: Cycle, state: str) -> Scope:
    ids: set[str] = set()
    known = False
    for target in cycle.geo, cycle.dsp:
        ids.update(
            values(
                target, fragment("SELECT id FROM dsp.territory_level_3 WHERE parent_id = {}", state)
            )
        )
        known |= bool(
            values(target, fragment("SELECT id FROM dsp.territory_level_2 WHERE id = {}", state))
        )
    if not known:
        raise ConfigError(f"There is no level 2 territory {state!r}. Use one's id, or `all`.")
    stored = fragment("territory_level_3_id = ANY ({}::text[])", sorted(ids))
    table = cycle.tables.get(PROPERTIES)
    if table is None:
        return Scope(geo=stored, dsp=stored)
    extent = (
        "SELECT ST_SetSRID(ST_Extent(ST_Transform(geom, {0})), {0})::text "
        "FROM dsp.territory_level_3 WHERE parent_id = {1}"
    )
    box = value(cycle.geo, fragment(extent, table.srid, state))
    at_source = fragment(
        "({0}::text = ANY ({1}::text[]) "
        "OR CASE WHEN coalesce(trim({0}::text), '') = '' THEN {2} && {3}::geometry END)",
        _link(table),
        sorted(ids),
        source_rows.geometry(table),
        box,
    )
    return Scope(at_source, stored, stored)
