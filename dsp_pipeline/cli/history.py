"""`dsp history`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json
from dsp_pipeline.cli.terminal import print_table, say
from dsp_pipeline.errors import PipelineError

if TYPE_CHECKING:
    from dsp_pipeline.history.property import Edit


def history(
    id: Annotated[str, typer.Argument(help="A property's id.")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.gpkg", help="Write each version to this file.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show when and how a property and its features have changed."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.history.property import changes_of, edits_of, write_versions
    from dsp_pipeline.portal.databases import Databases
    from dsp_pipeline.portal.gate import migrated_geo_target

    settings = load_settings(config)
    unit = settings.kpis.area_unit_of_measurement
    with terminal.working(), migrated_geo_target(Databases(settings)) as geo:
        changes = changes_of(geo, id, unit)
        edits = edits_of(settings, geo, id)
        if output:
            written = write_versions(settings, id, output)
            terminal.say_written(written, "version", terminal.err)
    if not (changes or edits or output):
        message = f"The journal has nothing on property {id!r}. Check the id and `dsp rejects`."
        if settings.pipeline.limits_history:
            message += f" Changes are kept for {settings.pipeline.journal_retention_days} days."
        raise PipelineError(message)
    if as_json:
        report = {"id": id, "area_unit": unit, "changes": changes}
        print(terminal.as_json(report | {"edits": list(map(asdict, edits))}))
    elif changes or edits:
        print_history(changes, edits, unit)


def print_history(changes: list[dict[str, Any]], edits: list["Edit"], unit: str) -> None:
    moved = (f"old {unit}", f"new {unit}", "old level 3", "new level 3", "data as of")
    if changes:
        print_table(
            ("copied (UTC)", "kind", "columns", *moved), (list(c.values()) for c in changes)
        )
    if rows := [row for edit in edits for row in _rows_of(edit, unit)]:
        say("")
        print_table(("copied (UTC)", "of", "kind", "column", "old", "new"), rows)


def _rows_of(edit: "Edit", unit: str) -> Iterator[list[object]]:
    from dsp_pipeline.portal.tables import PROPERTIES

    subject = "the property" if edit.table == PROPERTIES else f"{edit.table} {edit.id}"
    lines = [[name, pair["old"], pair["new"]] for name, pair in edit.values.items()]
    # The key is in the subject, and a column that was and stays empty says nothing.
    lines = [line for line in lines if line[0] != "id" and line[1:] != [None, None]]
    if edit.is_reshaped or edit.kind != "update":
        areas = (edit.area_before, edit.area_after)
        lines.append(["outline", *(None if area is None else f"{area:,} {unit}" for area in areas)])
    start: list[object] = [edit.when, subject, edit.kind]
    for line in lines:
        yield [*start, *line]
        start = [None] * 3
