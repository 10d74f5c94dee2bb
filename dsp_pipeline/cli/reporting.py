"""Gathers and prints what the read-only commands show."""

import csv
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.terminal import print_table, say
from dsp_pipeline.config.settings import Settings, load_settings
from dsp_pipeline.downloads.site import open_site
from dsp_pipeline.downloads.verify import verify_bucket
from dsp_pipeline.errors import ConfigError, PipelineError, ServiceError
from dsp_pipeline.migration import findings
from dsp_pipeline.migration.cycle import inspect_cycle
from dsp_pipeline.migration.history import history
from dsp_pipeline.migration.table import MIRRORED, PROPERTIES
from dsp_pipeline.migration.verify import verify_rows
from dsp_pipeline.services import state
from dsp_pipeline.services.catalogue import dsp_table, table_exists
from dsp_pipeline.services.differences import Differences
from dsp_pipeline.services.failures import explained
from dsp_pipeline.services.postgres import Connection, Databases

_ROWS_ON_SCREEN = 200
_REJECT_FIELDS = ("table", "id", "status", "reason", "detail", "since")


def report_verification(config: str | None, deep: bool, rows_only: bool, as_json: bool) -> bool:
    settings, found, files = load_settings(config), Differences(), None
    with explained(), terminal.showing_progress() as progress:
        with inspect_cycle(settings, progress) as cycle:
            tables = verify_rows(cycle, found, measure=not rows_only)
        if settings.publishes_downloads and not rows_only:
            with open_site(settings, progress, writing=False) as site:
                files = verify_bucket(site, found, deep)
    groups = found.groups()
    if as_json:
        report = {"tables": list(map(asdict, tables)), "files": files}
        print(
            terminal.as_json(
                {"equal": not groups, **report, "differences": list(map(asdict, groups))}
            )
        )
        return not groups
    print_table(("table", "rows", "set aside"), map(astuple, tables))
    if groups:
        say("")
        print_table(
            ("where", "table", "state", "kind", "count", "for example"), map(astuple, groups)
        )
        say(
            f"Differences: {sum(group.count for group in groups):,}. `dsp run` takes in recent "
            "changes; `dsp run reconciliation` and then `dsp run downloads` repair the rest.",
            "bold red",
        )
    else:
        bucket = f" and the bucket's {files:,} files" if files is not None else ""
        say(f"No differences between the source, geo-target, dsp-db{bucket}.", "bold green")
    return not groups


@contextmanager
def _geo_target(settings: Settings) -> Iterator[Connection]:
    with explained(), closing(Databases(settings).geo()) as geo:
        if not state.is_current(geo, "geo_target"):
            raise ServiceError("No migration has run on geo-target yet. Start with `dsp run`.")
        yield geo


def report_rejects(config: str | None, table: str | None, as_csv: bool, as_json: bool) -> None:
    settings = load_settings(config)
    known = [*MIRRORED, *(layer.table for layer in settings.batch.layers)]
    if table and table not in known:
        raise ConfigError(f"--table: there is no table {table!r}. Use one of: {', '.join(known)}.")
    with _geo_target(settings) as geo:
        rows = findings.listing(geo, table, None if as_csv or as_json else _ROWS_ON_SCREEN + 1)
        if as_csv:
            writer = csv.writer(sys.stdout)
            writer.writerow(_REJECT_FIELDS)
            writer.writerows(map(_inert, row.values()) for row in rows)
        elif as_json:
            print("[", end="")
            for index, row in enumerate(rows):
                print("," * bool(index), terminal.as_json(row), sep="\n", end="")
            print("]")
        elif shown := list(rows):
            print_table(_REJECT_FIELDS, (list(row.values()) for row in shown[:_ROWS_ON_SCREEN]))
            if len(shown) > _ROWS_ON_SCREEN:
                say("There are more; --csv and --json give all.")
        else:
            say("No row is set aside or suspect.")


def _inert(value: object) -> str:
    """Text that a spreadsheet will not run as a formula."""
    text = str(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def report_history(config: str | None, id: str, as_json: bool) -> None:
    settings = load_settings(config)
    unit = settings.kpis.area_unit_of_measurement
    with _geo_target(settings) as geo:
        changes = history(geo, id, unit) if table_exists(geo, dsp_table(PROPERTIES)) else []
    if not changes:
        raise PipelineError(
            f"The journal has nothing on property {id!r}. Check the id and `dsp rejects`; changes "
            f"are kept for {settings.pipeline.journal_retention_days} days."
        )
    if as_json:
        print(terminal.as_json({"id": id, "area_unit": unit, "changes": changes}))
    else:
        headers = (
            "when (UTC)",
            "kind",
            "columns",
            f"old {unit}",
            f"new {unit}",
            "old level 3",
            "new level 3",
        )
        print_table(headers, (list(change.values()) for change in changes))
