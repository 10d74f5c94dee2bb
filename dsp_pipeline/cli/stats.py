"""`dsp stats`."""

import csv
import sys
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from typing import Annotated, Any

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json, Level, Territory, require_one_format
from dsp_pipeline.cli.terminal import ROWS_ON_SCREEN, print_table, say
from dsp_pipeline.errors import counted
from dsp_pipeline.runtime.spreadsheets import inert

_PLACE = ("level", "id", "name", "parent_id")
_NO_DATA = "no data"
_MAIN = ("id", "name", "properties", "summed_area", "net_area", "overlapping_properties")
_MARKS = ("is_invalid", "is_identical", "is_mostly_outside", "declared_area_differs")
#: These need a border or a declared area, and the table has no line for them without one.
_MEASURED_IF_POSSIBLE = (
    "territory_area",
    "inside_area",
    "registered_percent",
    "mostly_outside",
    "declared_area_differs",
)


def stats(
    territory: Territory = None,
    level: Level = None,
    properties: Annotated[
        bool, typer.Option("--properties", help="List each property's figures and quality marks.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show totals that count no hectare twice, for a territory and those within it."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.history.territories import find_territory
    from dsp_pipeline.statistics import reports

    require_one_format(as_csv, as_json)
    settings = load_settings(config)
    unit = settings.kpis.area_unit_of_measurement
    with terminal.working(), reports.open_statistics(settings) as geo:
        named = None if territory is None else find_territory(geo, territory, level)
        lag = reports.lag(geo)
        if lag.warning:
            terminal.Messages().warn(lag.warning)
        head = {"area_unit": unit, "theme_units": settings.kpis.units, **asdict(lag)}
        if properties:
            rows = reports.properties_of(settings, geo, named)
            if as_csv:
                _print_csv(rows)
            elif as_json:
                opening = terminal.as_json(head).removesuffix("}") + ', "properties": '
                terminal.print_json_list(rows, opening, "}")
            else:
                _print_properties(list(islice(rows, ROWS_ON_SCREEN + 1)))
            return
        total, within = reports.totals_of(geo, named)
        screened = reports.screening_totals(settings, geo)
        for row in total, *within:
            row.update(reports.screening_columns(settings, screened.get((row["level"], row["id"]))))
    if as_csv:
        _print_csv([total, *within])
    elif as_json:
        print(terminal.as_json(head | {"total": total, "within": within}))
    else:
        _print_totals(total, within, unit, settings.kpis.units)
        if left_out := total["properties_left_out"]:
            limits = settings.pipeline
            rule = limits.statistics_filter_label or "by pipeline.statistics-filter"
            say(f"These figures leave out {counted(left_out, 'property', 'properties')} ({rule}).")
        covered, municipalities = total["municipalities_with_data"], total["municipalities"]
        if total["properties"] is not None and covered < municipalities:
            say(
                f"There is data for {covered:,} of {municipalities:,} municipalities. Any other "
                "has at most a few stray properties."
            )
        if settings.batch.admin_unit.levels_without_borders:
            say(
                "Some territories have a box in place of a border, so the figures that need one "
                "are absent. Import the borders, and run `dsp init --force`."
            )


def _print_csv(rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(sys.stdout)
    for number, row in enumerate(rows):
        if number == 0:
            writer.writerow(row)
        writer.writerow(map(inert, row.values()))


def _print_properties(rows: list[dict[str, Any]]) -> None:
    if not rows:
        say("No property counts there.")
        return
    figures = [name for name in rows[0] if name not in _MARKS]
    lines = (
        [*(row[name] for name in figures), [m.removeprefix("is_") for m in _MARKS if row[m]]]
        for row in rows[:ROWS_ON_SCREEN]
    )
    print_table([name.replace("_", " ") for name in (*figures, "marks")], lines)
    if len(rows) > ROWS_ON_SCREEN:
        say("There are more; --csv and --json give all.")


def _or_no_data(figure: object) -> object:
    return _NO_DATA if figure is None else figure


def _print_totals(
    total: dict[str, Any], within: list[dict[str, Any]], unit: str, theme_units: dict[str, str]
) -> None:
    others = "".join(f"; {name} in {its}" for name, its in theme_units.items() if its != unit)
    say(f"{total['name']}, with areas in {unit}{others}", "bold")
    figures = (
        [name.replace("_", " "), _or_no_data(it)]
        for name, it in total.items()
        if name not in _PLACE and (it is not None or name not in _MEASURED_IF_POSSIBLE)
    )
    print_table(("figure", "value"), figures)
    if within:
        say("")
        rows = ([_or_no_data(row[name]) for name in _MAIN] for row in within)
        print_table([name.replace("_", " ") for name in _MAIN], rows)
