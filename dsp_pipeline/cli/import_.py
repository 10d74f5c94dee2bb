"""`dsp import`."""

import os
from collections.abc import Callable, Iterable
from dataclasses import astuple
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from dsp_pipeline.cli.options import URL_HELP, Config
from dsp_pipeline.cli.terminal import print_table, showing_progress, working
from dsp_pipeline.errors import ConfigError

if TYPE_CHECKING:
    from dsp_pipeline.imports.options import Imported

T = TypeVar("T")


def import_(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="GIS files, zips or folders, here or at https:// or s3://. Or one of "
            "WFS:https://…, "
            "OAPIF:https://…, https://…/FeatureServer/N, or a database such as mariadb://user@host/name.",
        ),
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
        str | None, typer.Option(metavar="NAME", help="Of the files' text, such as cp1252.")
    ] = None,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="These are newer copies, under other names, of earlier files."
        ),
    ] = False,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help=f"{URL_HELP} Default: that of `dsp stack up`.")
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Only the rows that meet this condition.")
    ] = None,
    updated_at: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="A service's date of each edit: fetch only edited rows."
        ),
    ] = None,
    confirm_deletes: Annotated[
        bool, typer.Option("--confirm-deletes", help="Delete even more than the safety limits.")
    ] = False,
    deep: Annotated[
        bool, typer.Option("--deep", help="Read everything, even what looks unchanged.")
    ] = False,
    config: Config = None,
) -> None:
    """Load files, a service or a table into a source database. Only changed rows are written.

    DSP_IMPORT_USERNAME with DSP_IMPORT_PASSWORD, or DSP_IMPORT_TOKEN, logs in to the source.
    """
    from dsp_pipeline.config.base import epsg_code
    from dsp_pipeline.config.connections import Datasource
    from dsp_pipeline.config.imports import encoding_name
    from dsp_pipeline.config.settings import load_limits
    from dsp_pipeline.db.postgres import Server
    from dsp_pipeline.imports.address import parse_address
    from dsp_pipeline.imports.options import ImportOptions
    from dsp_pipeline.imports.run import import_sources

    options = ImportOptions(
        table=table,
        layers=layer or (),
        key=key,
        srid=_parsed("--crs", epsg_code, crs),
        encoding=_parsed("--encoding", encoding_name, encoding),
        replace=replace,
        where=where,
        updated_at=updated_at,
        confirm_deletes=confirm_deletes,
        deep=deep,
        limits=load_limits(config),
    )
    login = [os.environ.get(f"DSP_IMPORT_{it}") for it in ("USERNAME", "PASSWORD", "TOKEN")]
    addresses = [parse_address(source, *login) for source in sources]
    if not database:
        from dsp_pipeline.embedded.stack import source_url

        # Never the configured source by default: that is an organisation's own database.
        database = source_url()
    server = Server("--database", Datasource.given_as("--database", url=database), options.limits)
    with showing_progress() as progress, working(progress):
        done = import_sources(server, addresses, options, progress)
    print_imported(done)


def _parsed(option: str, parse: Callable[[str], T], written: str | None) -> T | None:
    try:
        return parse(written) if written else None
    except ValueError as error:
        raise ConfigError(f"{option}: {error}.") from None


def print_imported(tables: Iterable["Imported"]) -> None:
    headers = ("table", "key", "rows", "new", "edited", "deleted")
    print_table(headers, (astuple(it)[: len(headers)] for it in tables))
