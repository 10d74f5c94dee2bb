"""Which rows belong to one state, by the source and by each target."""

from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration import findings, source_rows
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import LEVELS, PROPERTIES, Table
from dsp_pipeline.services.postgres import value, values
from dsp_pipeline.services.sql import fragment, statement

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


def require_state(cycle: Cycle, state: str | None) -> None:
    query = fragment("SELECT id FROM dsp.territory_level_2 WHERE id = {}", state)
    if state is not None and not (values(cycle.geo, query) or values(cycle.dsp, query)):
        raise ConfigError(f"There is no level 2 territory {state!r}. Use one's id, or `all`.")


def scope_of(cycle: Cycle, name: str, state: str | None, by_shape: bool = True) -> Scope:
    """Territories are few, and one may move between states, so they are always taken whole.

    Without `by_shape` no outline is looked at, and every property that names no level 3 counts in.
    """
    if state is None or name in LEVELS:
        return Scope()
    properties = _properties(cycle, state, by_shape)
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


def _properties(cycle: Cycle, state: str, by_shape: bool) -> Scope:
    members = fragment("SELECT id FROM dsp.territory_level_3 WHERE parent_id = {}", state)
    ids = sorted({*values(cycle.geo, members), *values(cycle.dsp, members)})
    stored = fragment("territory_level_3_id = ANY ({}::text[])", ids)
    table = cycle.tables.get(PROPERTIES)
    if table is None:
        return Scope(geo=stored, dsp=stored)
    at_source = statement(
        "reconciliation/is_in_state",
        link=_link(table),
        ids=ids,
        near=_near(cycle, table, state) if by_shape else _ALL,
    )
    return Scope(at_source, stored, stored)


def _near(cycle: Cycle, table: Table, state: str) -> Composable:
    box = value(
        cycle.geo, statement("reconciliation/select_state_box", srid=table.srid, state=state)
    )
    # An outline that the source cannot transform would fail the whole query.
    unreadable = values(cycle.geo, findings.of(table.name, SQL("reason = 'refused'")))
    return fragment(
        "CASE WHEN {} <> ALL ({}::text[]) THEN {} && {}::geometry END",
        source_rows.key_text(table.origin),
        unreadable,
        source_rows.geometry(table),
        box,
    )
