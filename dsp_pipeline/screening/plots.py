"""Screens polygons that are not in the registry, such as a buyer's plots."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from psycopg.sql import SQL, Composable

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.postgres import ROW_ERRORS, Connection, first_line
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.imports import readers, tables
from dsp_pipeline.imports.crs import crs_of
from dsp_pipeline.imports.datasets import find_datasets
from dsp_pipeline.imports.layer import ImportLayer
from dsp_pipeline.imports.names import suggests
from dsp_pipeline.imports.options import ImportOptions
from dsp_pipeline.portal.tables import PROPERTIES
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.runtime.scratch import scratch
from dsp_pipeline.statistics.reports import Figures, figure_rows
from dsp_pipeline.statistics.screening import Screening

_PLOTS_AT_ONCE = 500


def screen_plots(
    settings: Settings, geo: Connection, path: Path, options: ImportOptions, progress: Progress
) -> Iterator[Figures]:
    """Yields a row for each polygon of a file, in any format that `dsp import` reads."""
    with scratch(None, progress) as folder:
        layer = _only_layer(path, options, folder, progress)
        screening = Screening(settings)
        properties = fragment(
            "(SELECT * FROM dsp_pipeline.surface WHERE table_name = {})", PROPERTIES
        )
        parts = {
            "geom": _geometry(geo, layer, options),
            "figures": listed(screening.reference_figures()),
            "touched": screening.touched(),
            "under": screening.touched(properties),
        }
        plots = _plots(layer)
        while batch := list(islice(plots, _PLOTS_AT_ONCE)):
            ids, shapes = map(list, zip(*batch, strict=True))
            try:
                query = statement("screening/select_plots", ids=ids, shapes=shapes, **parts)
                rows = list(figure_rows(geo, query))
            except ROW_ERRORS as error:
                raise ConfigError(
                    f"--outline: a polygon from {ids[0]!r} to {ids[-1]!r} cannot be screened: "
                    f"{first_line(error)}. Check its coordinates and --crs."
                ) from None
            if without_area := [row["id"] for row in rows if row["area"] is None]:
                progress.warn(
                    f"These are no polygons, so have no figures: {', '.join(without_area)}."
                )
            yield from rows


def _only_layer(
    path: Path, options: ImportOptions, folder: Path, progress: Progress
) -> ImportLayer:
    openers = [
        (name, open_layer)
        for dataset in find_datasets(path, str(path.resolve()), folder, progress)
        for name, open_layer in (
            readers.find_layers(dataset, options, folder, progress) or {}
        ).items()
    ]
    chosen = [open_layer for name, open_layer in openers if name in (options.layers or [name])]
    if len(chosen) != 1 or not (layer := chosen[0]()):
        names = ", ".join(name for name, _ in openers) or "none"
        raise ConfigError(f"--outline: name one layer of {path} with --layer. It has: {names}.")
    return layer


def _geometry(geo: Connection, layer: ImportLayer, options: ImportOptions) -> Composable:
    crs = crs_of(geo, layer, options.srid)
    if crs.transform_from:
        return fragment("ST_Transform(shape::geometry, {}::text, {})", crs.transform_from, crs.srid)
    return fragment("ST_SetSRID({}, {})", SQL("shape::geometry"), crs.srid)


def _plots(layer: ImportLayer) -> Iterator[tuple[str, str | None]]:
    """Yields each polygon with its key, or else its name, or else its number in the file."""
    columns = tables.columns_of(layer)
    named = [*tables.likely_keys(columns), *(it for it in columns if suggests(it, "name"))]
    place = list(columns).index(named[0]) if named else None
    for number, row in enumerate(layer.rows(), 1):
        id = None if place is None else row[place]
        yield str(number if id is None else id), row[-1]
