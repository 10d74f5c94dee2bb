"""`dsp import` and `dsp init`."""

from pathlib import Path
from typing import Annotated

import typer

_URL = "postgresql://user@host/name; PGPASSWORD gives the password."


def import_(
    paths: Annotated[
        list[Path], typer.Argument(help="Shapefiles, GeoPackages, GeoJSON, zips or folders.")
    ],
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: each layer's own name.")
    ] = None,
    layer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this layer; may be repeated.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What identifies a row. Default: a guess.")
    ] = None,
    crs: Annotated[
        str | None, typer.Option(metavar="EPSG:N", help="For files that have no usable CRS.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the shapefiles' text, such as cp1252.")
    ] = None,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="These are newer copies, under other names, of earlier files."
        ),
    ] = False,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help=f"{_URL} Default: that of `dsp stack up`.")
    ] = None,
) -> None:
    """Load GIS files into a source database. Loading them again touches only changed rows."""
    from dsp_pipeline.cli import starting

    options = starting.import_options(table, layer, key, crs, encoding, replace)
    starting.import_paths(paths, database, options)


def init(
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help=f"{_URL} Default: $SPRING_DATASOURCE_SOURCE_URL, or the stack's."
        ),
    ] = None,
    schema: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Look only here; may be repeated.")
    ] = None,
    properties: Annotated[
        str | None, typer.Option(metavar="TABLE", help="The properties, if the guess is wrong.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Overwrite existing files.")] = False,
) -> None:
    """Draft application.yaml and the themes file from a source's tables."""
    from dsp_pipeline.cli.starting import draft_settings

    draft_settings(database, schema or None, properties, output, force)
