"""`dsp screen`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import (
    Config,
    Ids,
    IdsFile,
    Json,
    Level,
    given_ids,
    require_one_format,
)
from dsp_pipeline.cli.terminal import ROWS_ON_SCREEN, err, print_table, say
from dsp_pipeline.errors import ConfigError, counted

if TYPE_CHECKING:
    from dsp_pipeline.config.settings import Settings
    from dsp_pipeline.db.postgres import Connection
    from dsp_pipeline.screening.answers import Age

Row = dict[str, Any]


@dataclass
class Answer:
    #: This is the key of the rows in JSON.
    subject: str
    columns: list[str]
    rows: Iterable[Row]
    #: This is said in place of a table with no rows.
    if_empty: str = "There are no properties."
    #: These are the features that it touches, if the answer is about one property.
    features: list[Row] | None = None


def screen(
    ids: Ids = None,
    ids_file: IdsFile = None,
    territory: Annotated[
        str | None, typer.Option(metavar="ID", help="A territory of any level, by id or name.")
    ] = None,
    level: Level = None,
    at: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="A point, as --at=-15.48,-44.36.")
    ] = None,
    outline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Other polygons, such as a buyer's plots.")
    ] = None,
    layer: Annotated[str | None, typer.Option(metavar="NAME", help="The outlines' layer.")] = None,
    crs: Annotated[
        str | None, typer.Option(metavar="EPSG:N", help="The outlines' CRS, if they have none.")
    ] = None,
    redrawn: Annotated[
        bool, typer.Option("--redrawn", help="List the edits that shed a reference's land.")
    ] = False,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="For --redrawn.")] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For --redrawn: the ground that was shed.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show what land of the references some properties touch, and which rules they meet."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.history.territories import find_territory
    from dsp_pipeline.screening import answers

    require_one_format(as_csv, as_json)
    asked = given_ids(ids, ids_file)
    if sum(map(bool, (asked, territory, at, outline, redrawn))) != 1:
        raise typer.BadParameter("give one of: ids, --territory, --at, --outline, --redrawn")
    if redrawn != bool(since) or (output and not redrawn):
        raise typer.BadParameter("--redrawn needs --since, and --since and --output need it")
    if (layer or crs) and not outline:
        raise typer.BadParameter("--layer and --crs are for --outline")
    settings = load_settings(config)
    with terminal.working(), answers.open_screening(settings) as geo:
        if since:
            answer = _redrawn(settings, geo, since, output)
        elif outline:
            answer = _plots(settings, geo, outline, layer, crs)
        elif territory:
            rows = answers.of_territory(settings, geo, find_territory(geo, territory, level))
            answer = Answer("properties", ["id", "found", *answers.result_names(settings)], rows)
        else:
            found = answers.ids_at(geo, *answers.parse_point(at)) if at else asked
            answer = of_properties(settings, geo, found)
        print_answer(settings, geo, answer, as_csv, as_json)


def of_properties(settings: "Settings", geo: "Connection", ids: list[str]) -> Answer:
    from dsp_pipeline.screening import answers

    return Answer(
        "properties",
        ["id", "found", *answers.result_names(settings)],
        answers.of_ids(settings, geo, ids),
        "No property lies there. The latitude comes first, and south and west are negative.",
        answers.features_of(geo, ids[0]) if len(ids) == 1 else None,
    )


def _plots(
    settings: "Settings", geo: "Connection", path: Path, layer: str | None, crs: str | None
) -> Answer:
    from dsp_pipeline.config.base import epsg_code
    from dsp_pipeline.imports.options import ImportOptions
    from dsp_pipeline.screening.plots import screen_plots

    try:
        options = ImportOptions(
            layers=[layer] if layer else [], srid=epsg_code(crs) if crs else None
        )
    except ValueError as error:
        raise ConfigError(f"--crs: {error}.") from None
    figures = (name for it in settings.pipeline.references for name in it.columns)
    rows = screen_plots(settings, geo, path, options, terminal.Messages())
    return Answer("plots", ["id", "area", *figures, "properties"], rows, f"{path} has no rows.")


def _redrawn(settings: "Settings", geo: "Connection", since: str, output: Path | None) -> Answer:
    from dsp_pipeline.history.output import check_output
    from dsp_pipeline.history.past import parse_time, why_no_history
    from dsp_pipeline.portal.tables import PROPERTIES
    from dsp_pipeline.screening import redrawn

    time = parse_time("--since", since)
    if why := why_no_history(geo, time, [PROPERTIES]):
        terminal.Messages().warn(f"Some edits may be missing, as {why}")
    if output:
        check_output(output)
        terminal.say_written(redrawn.write_shed_ground(settings, time, output), "edit", err)
    rows = redrawn.redrawn(settings, geo, time)
    return Answer("edits", list(redrawn.COLUMNS), rows, "No edit has shed any reference's land.")


def print_answer(
    settings: "Settings", geo: "Connection", answer: Answer, as_csv: bool, as_json: bool
) -> None:
    from dsp_pipeline.screening.answers import ages
    from dsp_pipeline.statistics import reports

    lag, (of_properties, of_references) = reports.lag(geo), ages(settings, geo)
    unit = settings.kpis.area_unit_of_measurement
    rows = iter(answer.rows)
    # An error comes with the first rows, and so before any output.
    first = list(islice(rows, ROWS_ON_SCREEN + 1))
    if as_json:
        head = {"area_unit": unit, **asdict(lag), "registry": asdict(of_properties)}
        head["references"] = {name: asdict(age) for name, age in of_references.items()}
        if answer.features is not None:
            head["features"] = answer.features
        opening = terminal.as_json(head).removesuffix("}") + f', "{answer.subject}": '
        terminal.print_json_list(chain(first, rows), opening, "}")
    elif as_csv:
        terminal.print_csv(answer.columns, map(_cells, chain(first, rows)))
    else:
        _print_tables(answer, first, unit)
    _say_ages({"properties": of_properties} | of_references)
    if lag.warning:
        terminal.Messages().warn(lag.warning)
    elif not as_json:
        say("No copied change is waiting to be screened.", console=err)


def _cells(row: Row) -> list[object]:
    """Spells truth values as SQL and JSON do, and a list of ids with spaces between them."""
    spelled: list[object] = []
    for cell in row.values():
        if isinstance(cell, bool):
            spelled.append(str(cell).lower())
        else:
            spelled.append(" ".join(cell) if isinstance(cell, list) else cell)
    return spelled


def _print_tables(answer: Answer, rows: list[Row], unit: str) -> None:
    if not rows:
        say(answer.if_empty)
        return
    if answer.features is None:
        print_table(answer.columns, map(_cells, rows[:ROWS_ON_SCREEN]))
    else:
        print_table(("figure", "value"), list(zip(answer.columns, _cells(rows[0]), strict=True)))
    if answer.features:
        say("")
        print_table(list(answer.features[0]), map(_cells, answer.features))
    if len(rows) > ROWS_ON_SCREEN:
        say("There are more; --csv and --json give all.")
    say(f"Areas are in {unit}. A blank is not known.")


def _say_ages(ages: dict[str, "Age"]) -> None:
    times = (
        f"{name} {age.changed_at:%Y-%m-%d %H:%M}" if age.changed_at else f"{name} not yet loaded"
        for name, age in ages.items()
    )
    say(f"Last changes copied (UTC): {'; '.join(times)}.", console=err)
    for name, age in ages.items():
        if age.set_aside:
            terminal.Messages().warn(
                f"{name}: {counted(age.set_aside, 'row')} could not be copied, and the answer "
                "lacks them. `dsp rejects` lists them."
            )
