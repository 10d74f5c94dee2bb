"""Which rows belong to one state, by the source and by each target."""

from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.postgres import Connection, value, values
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal.states import state_names, unknown_state
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, is_reference


class Scope(NamedTuple):
    """Conditions on one table's rows.

    They need not agree with each other: a row that only one side counts in is a difference, and
    is then read by id from the whole source.
    """

    source: Composable = TRUE
    geo: Composable = TRUE
    dsp: Composable = TRUE

    @property
    def is_everything(self) -> bool:
        return self.geo is TRUE


def require_state(geo: Connection, dsp: Connection, state: str | None) -> None:
    if state is not None and state not in (names := state_names(dsp) | state_names(geo)):
        raise unknown_state(names, state)


def scope_of(cycle: Cycle, name: str, state: str | None, by_shape: bool = True) -> Scope:
    """Returns the conditions that pick one state's rows of a table.

    Territories are few, and one may move between states, so they are always taken whole. So are
    references, which are in no state. Without `by_shape` no outline is looked at, and every
    property that names no level 3 counts in.
    """
    if state is None or name in LEVELS or is_reference(name):
        return Scope()
    members = fragment("SELECT id FROM dsp.territory_level_3 WHERE parent_id = {}", state)
    ids = sorted({*values(cycle.geo, members), *values(cycle.dsp, members)})
    stored = fragment("territory_level_3_id = ANY ({}::text[])", ids)
    at_source: Composable = TRUE
    if properties := cycle.tables.get(PROPERTIES):
        near = _near(cycle.geo, properties, state) if by_shape else TRUE
        at_source = statement(
            "migration/reconcile/is_in_state", link=_link(properties), ids=ids, near=near
        )
    if name == PROPERTIES:
        return Scope(at_source, stored, stored)
    if properties:
        keys = source_rows.select(
            properties.origin, source_rows.key_text(properties.origin), at_source
        )
        at_source = fragment("{}::text IN ({})", _link(cycle.tables[name]), keys)
    linked = "area_of_interest_id IN (SELECT id FROM dsp.area_of_interest WHERE {})"
    return Scope(at_source, fragment(linked, stored))


def _link(table: Table) -> Composable:
    field = table.link_field
    return Identifier(field.source.name) if field and field.source else SQL("NULL")


def _near(geo: Connection, table: Table, state: str) -> Composable:
    parts = {"srid": table.srid, "in_degrees": table.in_degrees, "state": state}
    box = value(geo, statement("migration/reconcile/select_state_box", **parts))
    # An outline that the source cannot transform would fail the whole query.
    unreadable = values(geo, rejects.ids_where(table.name, SQL("reason = 'refused'")))
    near = "CASE WHEN {} <> ALL ({}::text[]) THEN {} && {}::geometry END"
    return fragment(
        near, source_rows.key_text(table.origin), unreadable, source_rows.geometry(table), box
    )
