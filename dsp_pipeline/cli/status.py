"""`dsp status`."""

from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json
from dsp_pipeline.cli.terminal import print_table, say

if TYPE_CHECKING:
    from dsp_pipeline.health.conditions import Verdict
    from dsp_pipeline.health.status import Status


def status(
    max_lag: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=0,
            help="Exit with 1 if a change has waited longer, or any other condition fails.",
        ),
    ] = None,
    prometheus: Annotated[bool, typer.Option("--prometheus", help="Print metrics.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show the conditions of health, watermarks, rejects, pending territories and the last runs."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.health.conditions import observe, observe_databases

    if prometheus and as_json:
        raise typer.BadParameter("use --prometheus or --json, not both")
    settings = load_settings(config)
    if max_lag is not None:
        limits = settings.pipeline.model_copy(update={"max_lag_seconds": max_lag})
        settings = settings.model_copy(update={"pipeline": limits})
    if max_lag is None and not prometheus:
        with terminal.working():
            observed = observe_databases(settings)
    else:
        observed = observe(settings)
    problems = list(observed.problems())
    if prometheus:
        from dsp_pipeline.health.monitoring import metrics

        print(metrics(settings, observed), end="")
    elif observed.status and as_json:
        _print_json(observed.status, observed.verdicts)
    elif observed.status:
        _print_tables(observed.status)
        if max_lag is None or not problems:
            _print_health(problems, observed.verdicts)
    if max_lag is not None and problems:
        say("\n".join(problems), "bold red", terminal.err)
        raise typer.Exit(1)


def _print_health(problems: list[str], verdicts: list["Verdict"]) -> None:
    holding = sum(bool(verdict.holds) for verdict in verdicts)
    say(f"\n{holding} of the {len(verdicts)} conditions of health are known to hold.")
    for problem in problems:
        say(problem, "bold red")
    if unknown := [verdict.condition.name for verdict in verdicts if verdict.holds is None]:
        say(f"Not judged: {', '.join(unknown)}. With --max-lag, every server is asked.")


def _print_json(found: "Status", verdicts: list["Verdict"]) -> None:
    report = asdict(found)
    report["conditions"] = [
        {"name": it.condition.name, "holds": it.holds, "problem": it.problem} for it in verdicts
    ]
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
