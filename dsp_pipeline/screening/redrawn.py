"""Finds the properties whose own edits took a reference's land out of them."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.introspection import Crs, query_columns
from dsp_pipeline.db.postgres import Connection
from dsp_pipeline.db.snapshot import open_snapshot
from dsp_pipeline.db.sql import TRUE, column_list, fragment, statement
from dsp_pipeline.formats.extract import Extract, FeatureTable
from dsp_pipeline.history.output import OutputFiles, write_output
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.statistics.reports import Figures, figure_rows
from dsp_pipeline.statistics.screening import Screening, pieces_of

COLUMNS = ("id", "reference", "area_before", "area_after", "changed_at", "area_shed")
_ORDER = ("id", "reference", "changed_at")


def _edits(settings: Settings, since: datetime) -> Composable:
    screening, references = Screening(settings), settings.pipeline.references
    query = statement(
        "screening/select_redrawn",
        since=since,
        names=[it.name for it in references],
        tables=[it.table for it in references],
        pieces=pieces_of(Identifier("shape")),
        touched=screening.touched(statement("screening/select_pieces_at_edit")),
        before=screening.area(SQL("before_m2")),
        after=screening.area(SQL("after_m2")),
        shed=screening.area(SQL("shed_m2")),
        min_overlap=settings.pipeline.min_overlap_square_metres,
    )
    return fragment("({}\n)", query)


def redrawn(settings: Settings, geo: Connection, since: datetime) -> Iterator[Figures]:
    query = "SELECT {} FROM {} AS t ORDER BY {}"
    edits = _edits(settings, since)
    return figure_rows(geo, fragment(query, column_list(COLUMNS), edits, column_list(_ORDER)))


def write_shed_ground(settings: Settings, since: datetime, path: Path) -> OutputFiles:
    edits = _edits(settings, since)
    with open_snapshot(Databases(settings).server("geo-target"), tables=()) as snapshot:
        columns = query_columns(snapshot.connection, fragment("{} AS t", edits))
        crs = Crs(4326, "EPSG:4326", True)
        layer = FeatureTable("shed_ground", "shed", edits, tuple(columns.values()), _ORDER, crs)
        return write_output(Extract(snapshot, layer, TRUE), path)
