"""Tries everything that a run depends on, and goes on after a failure."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal

from psycopg.sql import Identifier

from dsp_pipeline.config.exporter import ExporterSettings, load_exporter_settings
from dsp_pipeline.config.geoserver import GeoServerSettings
from dsp_pipeline.config.purposes import configured_work
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.config.themes import load_themes
from dsp_pipeline.db.failures import explained
from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, first_line, one, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError, PipelineError, ServiceError
from dsp_pipeline.exporter.hook import check_hook
from dsp_pipeline.exporter.results import describe_results, results_server
from dsp_pipeline.geoserver.client import geoservers
from dsp_pipeline.health import personal_columns
from dsp_pipeline.health.delays import describe_delays
from dsp_pipeline.health.server_versions import version_problems
from dsp_pipeline.migration.source import row_security
from dsp_pipeline.migration.tables import contract
from dsp_pipeline.migration.tables.selection import selected_tables
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets import leftover_columns
from dsp_pipeline.migration.targets.cycle import Cycle, inspect_cycle
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import PROPERTIES, dsp_table, is_reference
from dsp_pipeline.publishing.themes import read_theme_tables
from dsp_pipeline.runtime.progress import Progress
from dsp_pipeline.statistics.rules import check_rules
from dsp_pipeline.statistics.setup import check_filter
from dsp_pipeline.storage.bucket import STORAGE_ERRORS, Bucket

Verdict = Literal["ok", "warning", "failed", "skipped"]
Lines = Iterator[tuple[Verdict, str]]
_SCHEMAS = {
    "target": ["dsp", "dsp_pipeline", "data_migration"],
    "geo-target": ["dsp", "dsp_pipeline"],
}
#: A smaller territory table is read as quickly with no index.
_FEW_ROWS = 10_000


@dataclass(frozen=True)
class Checked:
    subject: str
    status: Verdict
    detail: str
    exit_code: int = 0


def _attempt(subject: str, check: Callable[[], Lines]) -> list[Checked]:
    done: list[Checked] = []
    try:
        with explained(Progress()):
            done.extend(Checked(subject, *line, line[0] == "failed") for line in check())
    except PipelineError as error:
        lines = error.problems if isinstance(error, ConfigError) else [str(error)]
        done += [Checked(subject, "failed", line, error.exit_code) for line in lines]
    return done


def run_checks(config: str | None) -> Iterator[Checked]:
    try:
        migrating, exporting = configured_work(config)
        if migrating:
            settings = load_settings(config)
            yield Checked("settings", "ok", "read")
            yield from (Checked("settings", "warning", line) for line in settings.warnings)
            yield from _check_pipeline(settings.with_short_waits())
    except ConfigError as error:
        yield from (Checked("settings", "failed", line, 2) for line in error.problems)
        return
    if exporting:
        yield from _attempt("exporter", partial(_exporter, config))


def _check_pipeline(settings: Settings) -> Iterator[Checked]:
    reachable = True
    for name in ("source", *_SCHEMAS):
        found = _attempt(name, partial(_database, settings, name))
        reachable &= found[0].status == "ok"
        yield from found
    if reachable:
        yield from _attempt("tables", partial(_tables, settings))
    else:
        yield Checked("tables", "skipped", "they need all three databases")
    if settings.publishes_downloads:
        yield from _attempt("themes", partial(_themes, settings))
        yield from _attempt("bucket", partial(_bucket, settings))
    else:
        yield Checked("bucket", "skipped", "no object storage is set, or its job is off")
    if settings.geoserver.portal.enabled:
        yield from _attempt("geoserver", partial(_portal, settings.geoserver))
    else:
        yield Checked("geoserver", "skipped", "geoserver.portal.enabled is not true")


def _database(settings: Settings, name: str) -> Lines:
    with closing(Databases(settings).server(name).connect()) as connection:
        server = one(connection, statement("health/select_versions"))
        if problems := version_problems(name, server.postgres, server.postgis):
            yield from (("failed", line) for line in problems)
            return
        yield "ok", f"PostgreSQL {server.postgres}, PostGIS {server.postgis}"
        if name in _SCHEMAS:
            schemas = list(_SCHEMAS[name])
            if name == "geo-target" and settings.pipeline.statistics:
                schemas.append("dsp_statistics")
            if name == "geo-target" and settings.pipeline.references:
                schemas.append("dsp_reference")
            lacking = statement("health/select_missing_privileges", schemas=schemas)
            yield from (("failed", line) for line in values(connection, lacking))
        elif server.is_replica:
            yield (
                "warning",
                "A replica does not show the primary's open transactions. Set "
                "pipeline.lookback-seconds above the longest of them.",
            )


def _tables(settings: Settings) -> Lines:
    with inspect_cycle(settings, Progress()) as cycle:
        yield "ok", ", ".join(cycle.tables)
        if settings.pipeline.statistics and table_exists(cycle.geo, dsp_table(PROPERTIES)):
            check_filter(settings, cycle.geo)
        if properties := cycle.tables.get(PROPERTIES):
            check_rules(settings, cycle.geo, contract.geo_layout(properties).columns)
        for table in cycle.tables.values():
            yield "ok", describe_delays(settings, cycle.source, cycle.dsp, table)
            if hidden := row_security.warning(cycle.source, table):
                yield "warning", hidden
            yield from _leftover_columns(cycle, table)
            with cycle.source.reading() as source:
                yield from (("warning", line) for line in _index_advice(source, table))
            # A reference's own columns are never published.
            if not is_reference(table.name):
                yield from (
                    ("warning", it) for it in personal_columns.warnings(cycle.source, table)
                )


def _leftover_columns(cycle: Cycle, table: Table) -> Lines:
    is_loaded = bookkeeping.exist(cycle.geo, cycle.dsp)
    former = leftover_columns.former(cycle.geo, table) if is_loaded else []
    for column, sides in leftover_columns.find(cycle.geo, cycle.dsp, table).items():
        name = f"{table.name}.{column}"
        if column in former:
            yield "warning", f"The settings no longer copy {name}, so the next run drops it."
        else:
            yield (
                "warning",
                f"{name} in {' and '.join(sides)} is public, and the pipeline has never filled it. "
                f"If it is not yours, run `dsp withdraw --column {shlex.quote(name)}`.",
            )


def _index_advice(source: Connection, table: Table) -> Iterator[str]:
    origin = table.origin
    found = isinstance(origin.relation, Identifier) and one(
        source, statement("health/select_indexable", table=origin.relation.as_string())
    )
    if not found:
        yield (
            f"{table.name} is a view or subquery, so its indexes are not checked. Each sensor tick "
            "runs it: on a large table, see that its dates are indexed columns."
        )
        return
    if table.is_territory and found.rows < _FEW_ROWS:
        return
    link = table.link_field and table.link_field.source
    reasons = {date.name: "every run and sensor tick" for date in origin.dates}
    if link:
        reasons[link.name] = "a run for one state"
    reasons[origin.key.name] = "each chunk of a load"
    for column, work in reasons.items():
        if column not in found.indexed:
            name = value(source, fragment("SELECT quote_ident({})", column))
            yield (
                f"With no index on {column}, {work} reads the whole table. Add it at the source: "
                f"CREATE INDEX {found.how}ON {found.name} ({name});"
            )


def _themes(settings: Settings) -> Lines:
    themes = load_themes(settings.themes_file)
    coming = {entry.name for entry in selected_tables(settings)}
    with closing(Databases(settings).geo()) as geo:
        catalogue = read_theme_tables(settings, geo)
        later = [
            t for t in themes if t.table in coming and not table_exists(geo, dsp_table(t.table))
        ]
    excused = tuple(f"Theme {theme.code}: " for theme in later)
    if problems := [line for line in catalogue.problems if not line.startswith(excused)]:
        raise ConfigError(*problems)
    yield "ok", ", ".join(theme.code for theme in themes)
    yield from (("warning", line) for line in catalogue.warnings)


def _bucket(settings: Settings | ExporterSettings) -> Lines:
    assert settings.dsp.object_storage
    bucket = Bucket(settings.dsp.object_storage, settings.pipeline.network_timeout_seconds)
    bucket.require()
    try:
        next(bucket.list("manifest.json"), None)
    except STORAGE_ERRORS as error:
        raise ServiceError(f"{first_line(error)}. Let the key list the bucket.") from None
    yield "ok", f"{bucket.name} can be listed; writing was not tried"
    try:
        bucket.unfinished_uploads("manifest.json")
    except STORAGE_ERRORS:
        yield (
            "warning",
            "Unfinished uploads cannot be listed, so the parts that a killed run leaves are not "
            "freed. Grant s3:ListBucketMultipartUploads, or have a lifecycle rule abort them.",
        )


def _portal(settings: GeoServerSettings) -> Lines:
    for server in geoservers(settings, settings.portal.workspace):
        fate = "exists" if server.has_workspace() else "will be created"
        yield "ok", f"workspace {server.workspace} {fate} on {server.address}"


def _exporter(config: str | None) -> Lines:
    settings = load_exporter_settings(config)
    converter = settings.converter
    with closing(results_server(settings).session()) as connection:
        describe_results(connection, converter)
    if converter.post_export_sql:
        check_hook(settings)
    yield "ok", f"{converter.table} has all its columns"
    if settings.dsp.object_storage:
        yield from _bucket(settings)
    if settings.geoserver.enabled:
        for server in geoservers(settings.geoserver, settings.geoserver.workspace):
            server.require_workspace()
            yield "ok", f"GeoServer has the workspace {server.workspace} on {server.address}"
