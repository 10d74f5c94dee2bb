"""`dsp import`."""

import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import astuple
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from dsp_pipeline.cli.options import URL_HELP, Config
from dsp_pipeline.cli.terminal import print_table, showing_progress, working
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.runtime.progress import Progress

if TYPE_CHECKING:
    from dsp_pipeline.db.postgres import Connection
    from dsp_pipeline.imports.options import Imported

T = TypeVar("T")


def import_(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="GIS files, zips or folders, here or at https:// or s3://. Or one of "
            "WFS:https://…, "
            "OAPIF:https://…, https://…/FeatureServer/N, or a database such as mariadb://user@host/name.",
        ),
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="The day of the data, such as 2026-03-01.")
    ] = None,
    delivery: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: the one whose properties a file mostly holds."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="The files now call a column NEW. It is remembered."),
    ] = None,
    roll_back: Annotated[
        bool, typer.Option("--roll-back", help="Go back to an older or superseded file.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Do the import, report it, and undo it.")
    ] = False,
    list_: Annotated[bool, typer.Option("--list", help="Show the deliveries.")] = False,
    forget: Annotated[
        str | None, typer.Option(metavar="NAME", help="Delete a delivery with all its rows.")
    ] = None,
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
        typer.Option("--replace", help="Take these for newer copies even where that is in doubt."),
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
    from dsp_pipeline.imports import deliveries
    from dsp_pipeline.imports.address import parse_address
    from dsp_pipeline.imports.options import ImportOptions
    from dsp_pipeline.imports.run import changing_deliveries, import_sources
    from dsp_pipeline.imports.run_records import recording_command

    if [bool(sources), list_, bool(forget)].count(True) != 1:
        raise typer.BadParameter("Give sources to import, or --list, or --forget NAME")
    options = ImportOptions(
        table=table,
        layers=layer or (),
        key=key,
        srid=_parsed("--crs", epsg_code, crs),
        encoding=_parsed("--encoding", encoding_name, encoding),
        delivery=delivery,
        as_of=_parsed("--as-of", _past_day, as_of),
        roll_back=roll_back,
        renames=[_renamed_column(it) for it in rename or ()],
        dry_run=dry_run,
        replace=replace,
        where=where,
        updated_at=updated_at,
        confirm_deletes=confirm_deletes,
        deep=deep,
        limits=load_limits(config),
    )
    login = [os.environ.get(f"DSP_IMPORT_{it}") for it in ("USERNAME", "PASSWORD", "TOKEN")]
    addresses = [parse_address(source, *login) for source in sources or ()]
    if not database:
        from dsp_pipeline.embedded.stack import source_url

        # Never the configured source by default: that is an organisation's own database.
        database = source_url()
    server = Server("--database", Datasource.given_as("--database", url=database), options.limits)
    if list_:
        with working(), changing_deliveries(server, True, Progress()) as source:
            _print_deliveries(source)
    elif forget:
        with (
            showing_progress() as progress,
            working(progress),
            changing_deliveries(server, dry_run, progress) as source,
        ):
            deleted = deliveries.forget(source, forget)
        print_table(("table", "deleted"), deleted.items())
    else:
        recorded = nullcontext() if dry_run else recording_command(config, server)
        with showing_progress() as progress, recorded, working(progress):
            done = import_sources(server, addresses, options, progress)
        print_imported(done)


def _past_day(written: str) -> date:
    try:
        day = date.fromisoformat(written)
    except ValueError:
        raise ValueError(f"{written!r} is not a date. Write it as 2026-03-01") from None
    # It is tomorrow already in some places.
    if day > datetime.now(UTC).date() + timedelta(days=1):
        raise ValueError(f"{day} is in the future. Give the day that the data is from")
    return day


def _renamed_column(written: str) -> tuple[str, str]:
    from dsp_pipeline.imports.names import plain_name

    old, _, new = written.partition("=")
    if not (old.strip() and new.strip()):
        raise ConfigError(f"--rename: write {written!r} as OLD=NEW, such as situacao=status.")
    return plain_name(old), plain_name(new)


def _print_deliveries(source: "Connection") -> None:
    from dsp_pipeline.imports.deliveries import count_rows, outermost_file, read_all

    rows = []
    for delivery in read_all(source):
        counts = {it: count_rows(source, it, delivery.origins(it)) for it in delivery.tables}
        tables = ", ".join(f"{table} {count:,}" for table, count in counts.items())
        files = dict.fromkeys(outermost_file(layer.origin) for layer in delivery.layers)
        rows.append((delivery.name, delivery.as_of, delivery.imported_at, tables, ", ".join(files)))
    print_table(("delivery", "as of", "imported (UTC)", "rows", "from"), rows)


def _parsed(option: str, parse: Callable[[str], T], written: str | None) -> T | None:
    try:
        return parse(written) if written else None
    except ValueError as error:
        raise ConfigError(f"{option}: {error}.") from None


def print_imported(tables: Iterable["Imported"]) -> None:
    headers = ("table", "key", "rows", "new", "edited", "deleted")
    print_table(headers, (astuple(it)[: len(headers)] for it in tables))
