"""What `dsp import` and `dsp init` do and print."""

import codecs
import os
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

from pydantic import ValidationError

from dsp_pipeline.cli.terminal import print_table, say, showing_progress
from dsp_pipeline.config.base import describe, epsg_code
from dsp_pipeline.config.connections import Datasource
from dsp_pipeline.config.settings import Pipeline
from dsp_pipeline.embedded.folders import stack_folder
from dsp_pipeline.embedded.stack import DATABASES, Stack
from dsp_pipeline.errors import ConfigError, ServiceError
from dsp_pipeline.onboarding.candidates import find_candidates
from dsp_pipeline.onboarding.draft import THEMES_FILE, Draft
from dsp_pipeline.onboarding.importer import Options, import_files
from dsp_pipeline.onboarding.roles import guess_roles
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.postgres import Server, Source, value
from dsp_pipeline.services.sql import fragment


def _embedded_url() -> str:
    folder = stack_folder()
    if not (Stack.exists(folder) and Stack(folder).postgres.running):
        raise ServiceError("Start the embedded database with `dsp stack up`, or use --database.")
    return Stack(folder).postgres.url(DATABASES["SOURCE"])


def _datasource(key: str, given: dict[str, str]) -> tuple[Datasource, Server]:
    try:
        datasource = Datasource.model_validate(given)
    except ValidationError as error:
        raise ConfigError(*(f"{key}: {line}" for line in describe(error))) from None
    return datasource, Server(key, datasource, Pipeline().network_timeout_seconds)


def import_options(
    table: str | None,
    layers: list[str] | None,
    key: str | None,
    crs: str | None,
    encoding: str | None,
    replace: bool,
) -> Options:
    try:
        srid = epsg_code(crs) if crs else None
        encoding = encoding and codecs.lookup(encoding).name
    except ValueError as error:
        raise ConfigError(f"--crs: {error}.") from None
    except LookupError:
        raise ConfigError(f"--encoding: {encoding!r} is unknown. Try utf-8 or cp1252.") from None
    return Options(table, layers or (), key, srid, encoding, replace)


def import_paths(paths: list[Path], database: str | None, options: Options) -> None:
    # Never the configured source by default: that is an organisation's own database.
    _, server = _datasource("--database", {"url": database or _embedded_url()})
    with explained(), showing_progress() as progress, closing(server.session()) as source:
        done = import_files(source, paths, options, progress)
    print_table(("table", "key", "rows", "new", "edited", "deleted"), map(astuple, done))


def draft_settings(
    database: str | None, schemas: list[str] | None, properties: str | None, to: Path, force: bool
) -> None:
    settings_file, themes_file = to / "application.yaml", to / THEMES_FILE
    for path in settings_file, settings_file.with_suffix(".yml"), themes_file:
        if path.exists() and not force:
            raise ConfigError(f"{path} exists. Use --force to overwrite it, or --output FOLDER.")
    keys = ("url", "username", "password")
    given = {key: os.environ.get(f"SPRING_DATASOURCE_SOURCE_{key.upper()}", "") for key in keys}
    if database or not given["url"]:
        given = {"url": database or _embedded_url()}
    datasource, server = _datasource("the source", {k: v for k, v in given.items() if v})
    with explained():
        with (
            closing(Source(server.connect, server.session_settings(local=True))) as source,
            source.snapshot() as connection,
        ):
            zone = fragment("SELECT reset_val FROM pg_settings WHERE name = 'TimeZone'")
            roles = guess_roles(find_candidates(connection, schemas), properties)
            draft = Draft(roles, value(connection, zone))
        text = draft.settings(datasource.without_password() if database else {})
        to.mkdir(parents=True, exist_ok=True)
        settings_file.write_text(text, encoding="utf-8")
        themes_file.write_text(draft.themes(), encoding="utf-8")
    levels = [table.written for table in roles.territories]
    levels += ["(made from the columns of the table below)"] * (3 - len(levels))
    print_table(
        ("role", "table"),
        [
            *((f"level {level}", levels[3 - level]) for level in (1, 2, 3)),
            ("properties", roles.properties.written),
            *((f"layer {name}", table.written) for name, table in draft.layers.items()),
            *(("not used", table.written) for table in roles.unused),
        ],
    )
    say(
        f"Wrote {settings_file} and {themes_file}. Read each GUESS, above all which columns become "
        "public. Then: `dsp check`, `dsp run`.",
        "bold green",
    )
