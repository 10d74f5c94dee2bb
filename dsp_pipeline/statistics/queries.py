"""The queries that compute the statistics of one table. An update and a check use the same."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import layer_table, square_metres
from dsp_pipeline.db.checksums import row_digest
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.portal.tables import (
    LEVELS,
    ON_BOTH_TARGETS,
    PROPERTIES,
    dsp_table,
    is_reference,
    link_of,
)

_DIGEST = row_digest(
    SQL("parent_id, level_3, created_at, name, declared_m2, is_left_out"), Identifier("geom")
)
_DATE_ORDERS = {"day-first": "DMY", "month-first": "MDY"}
#: An outline is measured in tiles if so many others each cover under a hundredth of it.
MIN_SMALL_NEIGHBOURS = 500
#: An outline stores the shapes of so many overlaps that it finds. The rest are cut when needed.
MAX_STORED_PARTS = 50


def table_names(settings: Settings) -> list[str]:
    """Returns the tables that the statistics read, in the order in which they read them."""
    references = (reference.table for reference in settings.pipeline.references)
    return [*ON_BOTH_TARGETS, *theme_tables(settings), *references]


def theme_tables(settings: Settings) -> list[str]:
    return list(dict.fromkeys(map(layer_table, settings.kpis.units)))


@dataclass(frozen=True)
class Queries:
    settings: Settings
    name: str

    @property
    def has_figures(self) -> bool:
        return not (self.name in LEVELS or is_reference(self.name))

    def rows(self) -> Composable:
        """Returns a query for what the statistics read of the table."""
        if self.name in LEVELS:
            link = link_of(self.name)
            parent = Identifier(link.column) if link else None
            level = LEVELS.index(self.name) + 1
            is_made_up = level in self.settings.batch.admin_unit.levels_without_borders
            return statement(
                "statistics/read_territories",
                table=dsp_table(self.name),
                parent=parent,
                border=None if is_made_up else Identifier("geom"),
            )
        if is_reference(self.name):
            return statement("statistics/read_reference", table=dsp_table(self.name))
        if self.name != PROPERTIES:
            return statement(
                "statistics/read_features", table=dsp_table(self.name), created=self._created("f")
            )
        block, unit = (
            self.settings.batch.area_of_interest,
            self.settings.kpis.area_unit_of_measurement,
        )
        declared = "area::float8 * {}" if block and block.total_area_column else "NULL::float8"
        return statement(
            "statistics/read_properties",
            created=self._created(PROPERTIES),
            declared=fragment(declared, square_metres(unit)),
            filter=SQL(self.settings.pipeline.statistics_filter or "true"),
        )

    def _created(self, relation: str) -> Composable:
        """Returns SQL for the date that ranks a row, which is NULL if the registry gives none."""
        block = self.settings.batch.features.get(self.name)
        if block and block.registration_date_column:
            column = Identifier(relation, block.registration_date_column)
            order = _DATE_ORDERS[block.registration_date_order]
            return fragment("dsp_pipeline.written_date({}::text, {})", column, order)
        if block and "created_at" in block.stand_in_dates:
            return SQL("NULL::timestamptz")
        return Identifier(relation, "created_at")

    def changed(self, ids: Sequence[str]) -> Composable:
        parts = {"table_name": self.name, "ids": list(ids), "rows": self.rows(), "digest": _DIGEST}
        return statement("statistics/select_changed", **parts)

    def surfaces(self, ids: Sequence[str], with_outline: bool = True) -> Composable:
        surface = "dsp_pipeline.lonlat_surface(geom)" if with_outline else "NULL::geometry"
        parts = {"rows": self.rows(), "ids": list(ids), "digest": _DIGEST, "surface": SQL(surface)}
        return statement("statistics/select_surfaces", has_figures=self.has_figures, **parts)

    def add_overlaps(self, ids: Sequence[str]) -> Composable:
        """Returns SQL that stores the overlaps of these rows with outlines read before them."""
        return statement(
            "statistics/add_overlaps",
            table_name=self.name,
            ids=list(ids),
            shared=self._shared_ground(SQL("o.number < f.number")),
            max_parts=MAX_STORED_PARTS,
        )

    def add_tiles(self, ids: Sequence[str]) -> Composable:
        is_missing = fragment("NOT EXISTS ({} AND number = grid.number)", self._stored_tiles())
        return statement("statistics/add_tiles", tiles=self._tiles(is_missing), **self._of(ids))

    def stored_ground(self) -> Composable:
        return statement("statistics/select_stored_ground", table_name=self.name)

    def figures(self, ids: Sequence[str], afresh: bool = False) -> Composable:
        """Returns a query for these rows' figures, from stored overlaps and tiles or afresh."""
        return statement(
            "statistics/select_figures",
            shared=self._shared_ground(TRUE) if afresh else self.stored_ground(),
            tiles=self._tiles(TRUE) if afresh else self._stored_tiles(),
            min_overlap=self.settings.pipeline.min_overlap_square_metres,
            is_property=self.name == PROPERTIES,
            inside=statement("statistics/select_inside", geom=Identifier("s", "geom")),
            **self._of(ids),
        )

    def _of(self, ids: Sequence[str]) -> dict[str, object]:
        return {
            "table_name": self.name,
            "ids": list(ids),
            "first_row": statement("statistics/select_first_row", table_name=self.name),
            "min_small": MIN_SMALL_NEIGHBOURS,
        }

    def _shared_ground(self, others: Composable) -> Composable:
        return statement("statistics/select_shared_ground", table_name=self.name, others=others)

    def _stored_tiles(self) -> Composable:
        query = "SELECT * FROM dsp_pipeline.tile WHERE table_name = {} AND outline = f.outline"
        return fragment(query, self.name)

    def _tiles(self, wanted: Composable) -> Composable:
        return statement(
            "statistics/select_tiles",
            table_name=self.name,
            is_property=self.name == PROPERTIES,
            wanted=wanted,
            inside=statement("statistics/select_inside", geom=Identifier("piece", "geom")),
        )
