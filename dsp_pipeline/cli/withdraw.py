"""`dsp withdraw`."""

from typing import Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json
from dsp_pipeline.cli.terminal import print_table, say


def withdraw(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Properties' ids.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="TABLE.COLUMN", help="A column that the settings no longer name."),
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Kept for --list, never published.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let them be published again.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Show what is out.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Take properties or a column out of both databases and every file, and keep them out."""
    from dsp_pipeline.config.settings import load_settings

    if listing and (ids or column or reason or undo):
        raise typer.BadParameter("--list changes nothing, and takes only --json and --config")
    if listing:
        _print_list(config, as_json)
        return
    if as_json:
        raise typer.BadParameter("--json is for --list")
    # It loads Dagster, which a listing does not need.
    from dsp_pipeline.orchestration.runner import run_withdrawal

    with terminal.showing_progress() as progress:
        done = run_withdrawal(
            load_settings(config), progress, ids or [], column or [], undo, reason
        )
    first, *others = done.sentences
    say(first, "bold green")
    say("\n".join(others))


def _print_list(config: str | None, as_json: bool) -> None:
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.withdrawal.withdraw import list_withdrawn

    with terminal.working():
        rows = [
            {"kind": it.kind, "name": it.name, "since": it.decided_at, "reason": it.reason}
            for it in list_withdrawn(load_settings(config))
        ]
    if as_json:
        print(terminal.as_json(rows))
    elif rows:
        print_table(("kind", "name", "since (UTC)", "reason"), (list(r.values()) for r in rows))
    else:
        say("Nothing is withdrawn.")
