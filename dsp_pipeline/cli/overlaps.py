"""`dsp overlaps`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json, Level, Territory
from dsp_pipeline.cli.terminal import print_table, say


def overlaps(
    id: Annotated[str | None, typer.Argument(help="A property's id.")] = None,
    territory: Territory = None,
    level: Level = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.gpkg", help="Write the overlapping shapes.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List one property's overlaps, or write those of a territory to a file."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.history.territories import find_territory
    from dsp_pipeline.statistics import reports

    if (id is None) == (output is None) or (id and territory) or (output and as_json):
        raise typer.BadParameter("give a property's ID, or else --output and perhaps --territory")
    settings = load_settings(config)
    unit = settings.kpis.area_unit_of_measurement
    with terminal.working(), reports.open_statistics(settings) as geo:
        lag = reports.lag(geo)
        if lag.warning:
            terminal.Messages().warn(lag.warning)
        if output:
            named = None if territory is None else find_territory(geo, territory, level)
            written = reports.write_overlaps(settings, geo, named, output)
            terminal.say_written(written, "overlap")
            return
        rows = reports.overlaps_of(geo, id or "")
    if as_json:
        print(terminal.as_json({"id": id, "area_unit": unit, **asdict(lag), "overlaps": rows}))
    elif rows:
        lines = (
            [
                row["other_id"],
                row["other_level_3_id"],
                row["area"],
                *(f"{row[share] or 0:.1%}" for share in ("share_of_this", "share_of_other")),
                "the other" if row["other_ranks_first"] else "this",
            ]
            for row in rows
        )
        print_table(("with", "in level 3", unit, "of this", "of the other", "ranks first"), lines)
    else:
        least = settings.pipeline.min_overlap_square_metres
        say(f"It has no overlap of {least:g} m² or more.")
