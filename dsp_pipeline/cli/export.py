"""`dsp export`."""

from pathlib import Path
from typing import Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Ids, IdsFile, Level, Territory, given_ids


def export(
    output: Annotated[
        Path,
        typer.Option(metavar="FILE", help="Ends in .csv, .gpkg, .geojson, .parquet, .shp or .zip."),
    ],
    ids: Ids = None,
    ids_file: IdsFile = None,
    theme: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="A code from the themes file. Default: the properties."),
    ] = None,
    territory: Territory = None,
    level: Level = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="As the portal had it then. Default: now.")
    ] = None,
    eudr: Annotated[
        bool, typer.Option("--eudr", help="GeoJSON that the EU's deforestation system accepts.")
    ] = False,
    config: Config = None,
) -> None:
    """Write one theme of some properties, a territory or the whole country to a file."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.history.past import parse_time
    from dsp_pipeline.history.theme_export import export_theme

    time = None if as_of is None else parse_time("--as-of", as_of)
    asked = given_ids(ids, ids_file)
    settings = load_settings(config)
    with terminal.showing_progress() as progress, terminal.working(progress):
        written = export_theme(
            settings, progress, theme, output, territory, level, time, asked, eudr
        )
    terminal.say_written(written, "feature" if eudr else "row")
