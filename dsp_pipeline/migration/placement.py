"""Finds a property's level 3 by its location, where the source does not name one."""

from collections.abc import Sequence

from psycopg.sql import Composable

from dsp_pipeline.migration import findings, journal
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import LEVELS, PROPERTIES, Table
from dsp_pipeline.services.postgres import run, value
from dsp_pipeline.services.sql import fragment, statement


def _territory_srid(cycle: Cycle) -> int:
    if level_3 := cycle.tables.get(LEVELS[2]):
        return level_3.srid
    stored = "SELECT ST_SRID(geom) FROM dsp.territory_level_3 WHERE geom IS NOT NULL LIMIT 1"
    return int(value(cycle.geo, fragment(stored)) or cycle.tables[PROPERTIES].srid)


def place_staged(cycle: Cycle, table: Table) -> None:
    if table.link_field and table.link_field.source:
        # This finding is also how the row is known to need placing again when borders move.
        note = (
            "INSERT INTO found SELECT id, false, 'located_by_shape', {} "
            "FROM staged WHERE territory_level_3_id IS NULL"
        )
        if not run(cycle.geo, fragment(note, f"{table.link_field.source.name} is blank")).rowcount:
            return
    place = (
        "UPDATE staged SET territory_level_3_id = dsp_pipeline.locate(geom, {}, ARRAY[]::text[]) "
        "WHERE territory_level_3_id IS NULL"
    )
    run(cycle.geo, fragment(place, _territory_srid(cycle)))


def misplaced(cycle: Cycle, among: Composable, leaving: Sequence[str] = ()) -> Composable:
    located = findings.located_by_shape(cycle.tables[PROPERTIES])
    return statement(
        "migration/select_misplaced_properties",
        condition=fragment("{} AND {}", located, among),
        territory_srid=_territory_srid(cycle),
        except_ids=list(leaving),
    )


def replace(cycle: Cycle, among: Composable, leaving: Sequence[str] = ()) -> int:
    """Places stored properties again; counts those that moved."""
    query = statement(
        "migration/move_properties",
        misplaced=misplaced(cycle, among, leaving),
        awaits=journal.awaits(PROPERTIES),
    )
    return run(cycle.geo, query).rowcount


def follow_borders(cycle: Cycle, territory_ids: Sequence[str], leaving: bool = False) -> None:
    """Call in the transaction that reshapes, adds or is about to delete level 3 territories."""
    table = cycle.tables.get(PROPERTIES)
    if not table or not territory_ids:
        return
    any_located = "SELECT EXISTS (SELECT FROM dsp.area_of_interest WHERE {})"
    if value(cycle.geo, fragment(any_located, findings.located_by_shape(table))):
        near = statement(
            "migration/select_properties_near", ids=list(territory_ids), srid=table.srid
        )
        replace(cycle, fragment("id IN ({})", near), territory_ids if leaving else ())
