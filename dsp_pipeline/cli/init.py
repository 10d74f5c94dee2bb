"""`dsp init`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from dsp_pipeline.cli.options import URL_HELP
from dsp_pipeline.cli.terminal import print_table, say, working
from dsp_pipeline.errors import ConfigError


def init(
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help=f"{URL_HELP} Default: $SPRING_DATASOURCE_SOURCE_URL, or the stack's.",
        ),
    ] = None,
    schema: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Look only here; may be repeated.")
    ] = None,
    properties: Annotated[
        str | None, typer.Option(metavar="TABLE", help="The properties, if the guess is wrong.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Overwrite existing files.")] = False,
) -> None:
    """Draft application.yaml and the themes file from a source's tables."""
    from dsp_pipeline.config.connections import Datasource
    from dsp_pipeline.config.settings import PipelineSettings
    from dsp_pipeline.db.postgres import Server, Source
    from dsp_pipeline.embedded.stack import source_url
    from dsp_pipeline.onboarding.candidates import survey_source
    from dsp_pipeline.onboarding.draft import THEMES_FILE, Draft
    from dsp_pipeline.onboarding.meanings import find_meanings
    from dsp_pipeline.onboarding.roles import guess_roles
    from dsp_pipeline.onboarding.withdrawn_columns import withdrawn_columns

    settings_file = output / "application.yaml"
    themes_file = output / THEMES_FILE
    for path in settings_file, settings_file.with_suffix(".yml"), themes_file:
        if path.exists() and not force:
            raise ConfigError(f"{path} exists. Use --force to overwrite it, or --output FOLDER.")
    keys = ("url", "username", "password")
    given = {key: os.environ.get(f"SPRING_DATASOURCE_SOURCE_{key.upper()}", "") for key in keys}
    if database or not given["url"]:
        given = {"url": database or source_url()}
    datasource = Datasource.given_as("the source", **given)
    with working():
        source = Server("the source", datasource, PipelineSettings())
        found = survey_source(source, schema or None, withdrawn_columns(output))
        roles = guess_roles(found.tables, properties)
        with closing(Source(source)) as reader, reader.reading() as connection:
            meanings = find_meanings(connection, roles.properties)
        draft = Draft(roles, meanings, found.zone, found.imports, found.is_unicode)
        text = draft.settings(datasource.without_password() if database else {})
        output.mkdir(parents=True, exist_ok=True)
        settings_file.write_text(text, encoding="utf-8")
        themes_file.write_text(draft.themes(), encoding="utf-8")
    levels = [table.written for table in roles.territories]
    levels += ["(made from the columns of the table below)"] * (3 - len(levels))
    rows = [(f"level {level}", levels[3 - level]) for level in (1, 2, 3)]
    rows.append(("properties", roles.properties.written))
    rows += [(f"layer {name}", table.written) for name, table in draft.layers.items()]
    for table in roles.unused:
        is_offered = table.polygons and table.keys
        rows.append(("not used; may be a reference" if is_offered else "not used", table.written))
    print_table(("role", "table"), rows)
    say(
        f"Wrote {settings_file} and {themes_file}. Read each GUESS, above all which columns become "
        "public. Then: `dsp check`, `dsp run`.",
        "bold green",
    )
