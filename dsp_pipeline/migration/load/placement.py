"""Finds a property's level 3 by its location, where the source does not name one."""

from collections.abc import Mapping, Sequence

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import first_srid, is_in_degrees
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.journal.changes import change_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table


class Placement:
    def __init__(self, geo: Connection, tables: Mapping[str, Table]) -> None:
        self._geo, self._tables = geo, tables

    def _located(self, outline: Identifier, leaving: Sequence[str] = ()) -> Composable:
        properties = self._tables[PROPERTIES]
        level_3 = self._tables.get(LEVELS[2])
        srid = level_3.srid if level_3 else first_srid(self._geo, dsp_table(LEVELS[2]))
        return statement(
            "migration/load/locate_property",
            outline=outline,
            srid=properties.srid,
            in_degrees=properties.in_degrees,
            territory_srid=srid or properties.srid,
            territory_in_degrees=is_in_degrees(self._geo, srid or properties.srid),
            except_ids=list(leaving),
        )

    def place_staged(self) -> None:
        if (link := self._tables[PROPERTIES].link_field) and link.source:
            note = statement("migration/load/note_located", detail=f"{link.source.name} is blank")
            if not run(self._geo, note).rowcount:
                return
        place = "UPDATE staged SET territory_level_3_id = {} WHERE territory_level_3_id IS NULL"
        run(self._geo, fragment(place, self._located(Identifier("staged", "geom"))))

    def misplaced(self, among: Composable, leaving: Sequence[str] = ()) -> Composable:
        """Returns a query for the id and the right level 3 of properties that have a wrong one."""
        by_shape = rejects.located_by_shape(self._tables[PROPERTIES])
        return statement(
            "migration/load/select_misplaced_properties",
            condition=fragment("{} AND {}", by_shape, among),
            located=self._located(Identifier(PROPERTIES, "geom"), leaving),
        )

    def place_again(self, among: Composable, leaving: Sequence[str] = ()) -> int:
        """Moves misplaced properties to their right level 3, and returns how many moved."""
        with self._geo.transaction():
            run(
                self._geo, fragment("CREATE TEMP TABLE moved AS {}", self.misplaced(among, leaving))
            )
            columns = ["id", "territory_level_3_id"]
            changed = change_rows(self._geo, PROPERTIES, Identifier("moved"), columns)
            run(self._geo, statement("migration/load/note_moves"))
        return changed.updated

    def follow_borders(self, territory_ids: Sequence[str], leaving: bool = False) -> None:
        """Places the properties near these level 3 territories again.

        Call it in the transaction that reshapes, adds or is about to delete the territories.
        """
        table = self._tables.get(PROPERTIES)
        if not table or not territory_ids:
            return
        any_located = "SELECT EXISTS (SELECT FROM dsp.area_of_interest WHERE {})"
        if value(self._geo, fragment(any_located, rejects.located_by_shape(table))):
            near = statement(
                "migration/load/select_properties_near",
                ids=list(territory_ids),
                srid=table.srid,
                in_degrees=table.in_degrees,
            )
            self.place_again(fragment("id IN ({})", near), territory_ids if leaving else ())
