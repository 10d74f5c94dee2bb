"""Reads schema `dsp_statistics`, for `dsp stats` and `dsp overlaps`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from psycopg.rows import dict_row
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.config.tables import figure_column
from dsp_pipeline.db.introspection import Crs, table_columns
from dsp_pipeline.db.postgres import Connection, one, reading, value
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.db.sql import TRUE, fragment, listed, statement
from dsp_pipeline.errors import NotLoadedError, PipelineError, counted
from dsp_pipeline.formats.extract import Extract, FeatureTable
from dsp_pipeline.history.output import OutputFiles, check_output, write_output
from dsp_pipeline.history.territories import NamedTerritory, level_3_ids
from dsp_pipeline.portal import screening
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.gate import migrated_geo_target
from dsp_pipeline.statistics import setup

Figures = dict[str, Any]
_OVERLAP = Identifier("dsp_statistics", "overlap")


@dataclass(frozen=True)
class Lag:
    computed_at: datetime | None
    rows_waiting: int
    is_current: bool
    rows_not_overlaid: int

    @property
    def warning(self) -> str | None:
        if not self.computed_at:
            return "These figures are incomplete: their first computation has not ended."
        if self.is_current and self.rows_not_overlaid:
            return (
                f"These figures are incomplete: {counted(self.rows_not_overlaid, 'row')} could "
                "not be overlaid. `dsp rejects --reason overlay_failed` lists them."
            )
        if self.is_current:
            return None
        return (
            f"These figures lag: they are of {self.computed_at:%Y-%m-%d %H:%M:%S} UTC, and later "
            "changes are waiting. `dsp run statistics` takes them in."
        )


def lag(geo: Connection) -> Lag:
    return Lag(*one(geo, SQL("TABLE dsp_statistics.status")))


@contextmanager
def open_statistics(settings: Settings) -> Iterator[Connection]:
    with migrated_geo_target(Databases(settings)) as geo:
        setup.require_tables(settings, geo)
        if not setup.is_readable(settings, geo):
            raise NotLoadedError(
                "There are no statistics for these settings yet. Run `dsp run statistics`."
            )
        yield geo


def figure_rows(geo: Connection, query: Composable) -> Iterator[Figures]:
    """Yields rows as dictionaries, since a theme's name need not be a valid name in Python."""
    with reading(geo), geo.cursor("figures", row_factory=dict_row) as cursor:
        cursor.itersize = 5000
        yield from cursor.execute(query.as_bytes(geo))


def totals(geo: Connection, condition: Composable) -> list[Figures]:
    query = 'SELECT * FROM dsp_statistics.territory WHERE {} ORDER BY level, id COLLATE "C"'
    return list(figure_rows(geo, fragment(query, condition)))


def screening_totals(settings: Settings, geo: Connection) -> dict[tuple[int, str], Figures]:
    """Returns each territory's totals for each reference and rule, by its level and id."""
    limits = settings.pipeline
    if not (limits.screens and screening.has_current_views(settings, geo)):
        return {}
    return screening.read_totals(geo, [it.name for it in (*limits.references, *limits.rules)])


def screening_columns(settings: Settings, totals: Figures | None) -> Figures:
    """Returns a territory's totals side by side."""
    limits = settings.pipeline
    figures = {it.name: ["properties", "summed_area", "unknown"] for it in limits.references}
    figures |= {it.name: ["properties", "unknown"] for it in limits.rules}
    return {
        f"{name}_{figure}": totals[name][figure] if totals else None
        for name, its in figures.items()
        for figure in its
    }


def totals_of(geo: Connection, territory: NamedTerritory | None) -> tuple[Figures, list[Figures]]:
    """Returns the totals of a territory or the country, and those of the next level within it."""
    level, id = (territory.level, territory.id) if territory else (0, "")
    own = "(level, id) = ({0}, {1}) OR level = {0} + 1 AND ({0} = 0 OR parent_id = {1})"
    rows = totals(geo, fragment(own, level, id))
    if not rows or rows[0]["level"] != level:
        raise NotLoadedError(f"{territory} has no figures yet. Run `dsp run statistics`.")
    return rows[0], rows[1:]


def among_territory(geo: Connection, territory: NamedTerritory | None, *columns: str) -> Composable:
    if not territory:
        return TRUE
    ids = level_3_ids(geo, territory, None)
    return SQL(" OR ").join(fragment("{} = ANY ({}::text[])", Identifier(c), ids) for c in columns)


def properties_of(
    settings: Settings, geo: Connection, territory: NamedTerritory | None
) -> Iterator[Figures]:
    own = [
        name
        for name in table_columns(geo, Identifier("dsp_statistics", "property"))
        if name != "geom"
    ]
    pivot = "max({}) FILTER (WHERE theme = {}) AS {}"
    figures = [
        fragment(pivot, Identifier(figure), theme, Identifier(figure_column(theme, figure)))
        for theme in settings.kpis.units
        for figure in ("summed_area", "net_area")
    ]
    query = statement(
        "statistics/select_properties",
        columns=listed(map(Identifier, own)),
        themes=listed([SQL("property_id AS id"), *figures]),
        among=among_territory(geo, territory, "territory_level_3_id"),
    )
    return figure_rows(geo, query)


def overlaps_of(geo: Connection, id: str) -> list[Figures]:
    """Returns a property's overlaps, the largest first."""
    if not value(geo, fragment("SELECT true FROM dsp_statistics.property WHERE id = {}", id)):
        raise PipelineError(
            f"The statistics have no property {id!r}. Check the id, `dsp rejects` and "
            "pipeline.statistics-filter, or run `dsp run statistics` if it is new."
        )
    return list(figure_rows(geo, statement("statistics/select_overlaps_of", id=id)))


def write_overlaps(
    settings: Settings, geo: Connection, territory: NamedTerritory | None, path: Path
) -> OutputFiles:
    """Writes the shared ground of each pair of properties with one or both in the territory."""
    check_output(path)
    among = fragment(
        "({})", among_territory(geo, territory, "first_level_3_id", "second_level_3_id")
    )
    columns = tuple(table_columns(geo, _OVERLAP).values())
    crs = Crs(4326, "EPSG:4326", True)
    rows = fragment("(TABLE {})", _OVERLAP)
    key = ("first_id", "second_id")
    layer = FeatureTable("overlaps", "overlap", rows, columns, key, crs)
    with open_snapshot(Databases(settings).server("geo-target"), [_OVERLAP]) as snapshot:
        extract = Extract(snapshot, layer, among)
        if not value(snapshot.connection, extract.aggregate([SQL("true")]) + SQL(" LIMIT 1")):
            raise PipelineError("No properties overlap there, so no file was written.")
        return write_output(extract, path)
