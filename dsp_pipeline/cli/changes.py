"""`dsp changes`."""

from dataclasses import asdict, astuple
from typing import Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json, Level, Territory


def changes(
    since: Annotated[str, typer.Option(metavar="TIME", help="Such as 2026-03-01, in UTC.")],
    territory: Territory = None,
    level: Level = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Count the rows that were added, reshaped, edited, moved and removed since a time."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.history.counts import count_changes
    from dsp_pipeline.history.past import parse_time
    from dsp_pipeline.portal.databases import Databases
    from dsp_pipeline.portal.gate import migrated_geo_target

    time = parse_time("--since", since)
    settings = load_settings(config)
    with terminal.working(), migrated_geo_target(Databases(settings)) as geo:
        counts = count_changes(settings, terminal.Messages(), geo, time, territory, level)
    if as_json:
        tables = list(map(asdict, counts))
        print(terminal.as_json({"since": time, "territory": territory, "tables": tables}))
    else:
        headers = ("table", "added", "reshaped", "edited", "moved", "removed")
        terminal.print_table(headers, map(astuple, counts))
