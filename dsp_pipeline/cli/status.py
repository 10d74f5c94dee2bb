"""`dsp status`."""

from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json
from dsp_pipeline.cli.terminal import print_table, say

if TYPE_CHECKING:
    from dsp_pipeline.health.status import Status


def status(
    max_lag: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=0,
            help="Exit with 1 if a server is down or a change has waited longer for the bucket.",
        ),
    ] = None,
    prometheus: Annotated[bool, typer.Option("--prometheus", help="Print metrics.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show watermarks, lag, rejects, pending territories and the last runs."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.health.monitoring import metrics, observe
    from dsp_pipeline.health.status import read_status

    if prometheus and as_json:
        raise typer.BadParameter("use --prometheus or --json, not both")
    settings = load_settings(config)
    show = _print_json if as_json else _print_tables
    if max_lag is None and not prometheus:
        with terminal.working():
            show(read_status(settings.with_short_waits()))
        return
    observed = observe(settings)
    if prometheus:
        print(metrics(observed), end="")
    elif observed.status:
        show(observed.status)
    if max_lag is not None and (problems := list(observed.problems(max_lag))):
        say("\n".join(problems), "bold red", terminal.err)
        raise typer.Exit(1)


def _print_json(found: "Status") -> None:
    report = asdict(found)
    for table in report["tables"]:
        table["state"] = table.pop("condition")
    print(terminal.as_json(report))


def _print_tables(found: "Status") -> None:
    print_table(
        ("table", "watermark (UTC)", "set aside", "suspect", "unfinished", "lag (s)", "condition"),
        map(astuple, found.tables),
    )
    if found.source_error:
        say(f"The lag is unknown. {found.source_error}", "yellow")
    if found.waiting_where:
        say(f"\nThe oldest change has waited {found.waiting_seconds:,} s {found.waiting_where}.")
    states = [f"{row['name']} ({row['state']})" for row in found.pending if row["level_2"]]
    say(
        f"\nPending downloads: {len(states)} level 2 and "
        f"{sum(row['level_3'] for row in found.pending):,} level 3 territories"
        + (f": {', '.join(states)}\n" if states else "\n")
    )
    print_table(
        ("job", "partition", "started (UTC)", "seconds", "result", "error"),
        (list(run.values()) for run in found.runs),
    )
