"""`dsp changes`."""

from dataclasses import asdict
from typing import Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json, Level, Territory


def changes(
    since: Annotated[str, typer.Option(metavar="TIME", help="Such as 2026-03-01, in UTC.")],
    territory: Territory = None,
    level: Level = None,
    ids: Annotated[bool, typer.Option("--ids", help="List the rows too.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Count the rows that were added, reshaped, edited, moved and removed since a time."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.history.counts import KINDS, count_changes
    from dsp_pipeline.history.past import parse_time
    from dsp_pipeline.portal.databases import Databases
    from dsp_pipeline.portal.gate import migrated_geo_target

    time = parse_time("--since", since)
    settings = load_settings(config)
    with terminal.working(), migrated_geo_target(Databases(settings)) as geo:
        counts = count_changes(settings, terminal.Messages(), geo, time, territory, level, ids)
    if as_json:
        tables = [{k: v for k, v in asdict(it).items() if v is not None} for it in counts]
        print(terminal.as_json({"since": time, "territory": territory, "tables": tables}))
        return
    headers = ("table", *KINDS, "changed")
    terminal.print_table(headers, ([getattr(it, name) for name in headers] for it in counts))
    if ids:
        rows = [
            (it.table, kind, id)
            for it in counts
            for kind, of_kind in (it.ids or {}).items()
            for id in of_kind
        ]
        terminal.say("")
        terminal.print_table(("table", "kind", "id"), rows)
