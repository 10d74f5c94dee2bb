"""`dsp withdraw`."""

from typing import Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json
from dsp_pipeline.cli.terminal import print_table, say
from dsp_pipeline.errors import counted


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

    ids = list(dict.fromkeys(ids or []))
    columns = column or []
    with terminal.showing_progress() as progress:
        done = run_withdrawal(load_settings(config), progress, ids, columns, undo, reason)
    if not undo:
        names = list(columns)
        if ids:
            names.insert(0, counted(len(ids), "property", "properties"))
        say(f"Withdrawn from both databases: {', '.join(names)}.", "bold green")
    if undo and ids:
        say(f"Back in the portal: {counted(len(done.present), 'property', 'properties')}.")
        for id in sorted(set(ids) - set(done.present)):
            say(f"{id!r} is no longer withdrawn, but is gone from the source or set aside.")
    if undo and columns:
        say(f"The settings may copy {', '.join(columns)} again.")
    say(f"Files: {done.files_rebuilt:,} rebuilt, {done.files_removed:,} removed.")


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
