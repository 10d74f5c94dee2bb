"""What `dsp run --dry-run` prints."""

from dataclasses import asdict, astuple

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.terminal import print_table, say
from dsp_pipeline.dry_run.forecast import Forecast
from dsp_pipeline.errors import counted

_FILES_ON_SCREEN = 20


def print_forecast(forecast: Forecast, as_json: bool) -> None:
    if as_json:
        print(terminal.as_json(asdict(forecast)))
        return
    say("Dry run: nothing was written.", "bold")
    rows = []
    for table in forecast.tables:
        columns = [f"{name} ({count:,})" for name, count in table.columns.items()]
        columns += [f"{name} (new column)" for name in table.new_columns]
        if table.new_srid:
            columns.append(f"geom (new SRID {table.new_srid})")
        rows.append([*astuple(table)[:5], columns])
    if rows:
        print_table(("table", "add", "edit", "delete", "set aside", "columns that change"), rows)
    if forecast.files:
        for fate, keys in asdict(forecast.files).items():
            say(f"\n{counted(len(keys), 'file')} would be {fate}{':' if keys else '.'}")
            for key in keys[:_FILES_ON_SCREEN]:
                say(f"  {key}")
            if len(keys) > _FILES_ON_SCREEN:
                say(f"  and {len(keys) - _FILES_ON_SCREEN:,} more, which --json lists")
    if forecast.guards:
        say("\nThese guards would stop it, and say:", "bold red")
        for guard in forecast.guards:
            say(f"  - {guard}")
    elif forecast.skipped_imports:
        skipped = ", ".join(forecast.skipped_imports)
        say(f"\nThese imports were not tried, so a guard may yet stop the run: {skipped}.")
        say("`dsp import --dry-run` tries one. Nothing that the source has now would stop the run.")
    else:
        say("\nNo guard would stop it.", "bold green")
