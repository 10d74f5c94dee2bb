"""The commands that only read."""

from typing import Annotated

import typer

from dsp_pipeline.cli.options import Config, Json


def check(as_json: Json = False, config: Config = None) -> None:
    """Test the settings, connections, privileges, bucket and GeoServer. Writes nothing."""
    from dsp_pipeline.cli.health import report_checks

    raise typer.Exit(report_checks(config, as_json))


def status(as_json: Json = False, config: Config = None) -> None:
    """Show watermarks, lag, rejects, pending territories and the last runs."""
    from dsp_pipeline.cli.health import report_status

    report_status(config, as_json)


def verify(
    deep: Annotated[
        bool, typer.Option("--deep", help="Download every file and check its SHA-256.")
    ] = False,
    rows_only: Annotated[
        bool, typer.Option("--rows-only", help="Leave out the areas, the KPIs and the bucket.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Compare the source, both databases and the bucket. Exits with 1 on any difference."""
    from dsp_pipeline.cli.reporting import report_verification

    if deep and rows_only:
        raise typer.BadParameter("use --deep or --rows-only, not both")
    if not report_verification(config, deep, rows_only, as_json):
        raise typer.Exit(1)


def rejects(
    table: Annotated[str | None, typer.Option(help="Only this target table.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for the data's owner.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the rows that were set aside, and those that landed but look wrong."""
    from dsp_pipeline.cli.reporting import report_rejects

    if as_csv and as_json:
        raise typer.BadParameter("use --csv or --json, not both")
    report_rejects(config, table, as_csv, as_json)


def history(
    id: Annotated[str, typer.Argument(help="A property's id.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show when and how a property has changed."""
    from dsp_pipeline.cli.reporting import report_history

    report_history(config, id, as_json)
