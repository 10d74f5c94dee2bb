"""`dsp verify`."""

from dataclasses import asdict, astuple
from typing import Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json
from dsp_pipeline.cli.terminal import print_table, say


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
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.health.verification import repairs, verify_installation

    if deep and rows_only:
        raise typer.BadParameter("use --deep or --rows-only, not both")
    settings = load_settings(config)
    with terminal.showing_progress() as progress, terminal.working(progress):
        found = verify_installation(settings, progress, deep, rows_only)
    if as_json:
        print(terminal.as_json({"equal": not found.differences, **asdict(found)}))
        raise typer.Exit(1 if found.differences else 0)
    print_table(("table", "rows", "set aside"), map(astuple, found.tables))
    if not found.differences:
        bucket = f" and the bucket's {found.files:,} files" if found.files is not None else ""
        say(f"No differences between the source, geo-target, dsp-db{bucket}.", "bold green")
        return
    say("")
    headers = ("where", "table", "state", "kind", "count", "for example")
    print_table(headers, map(astuple, found.differences))
    total = sum(difference.count for difference in found.differences)
    say(f"Differences: {total:,}. To repair them, in this order:", "bold red")
    for step in repairs(found, settings.publishes_downloads):
        say(f"  {step}")
    raise typer.Exit(1)
