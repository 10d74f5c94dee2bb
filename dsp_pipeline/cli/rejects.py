"""`dsp rejects`."""

from typing import Annotated, Any

import typer

from dsp_pipeline.cli import terminal
from dsp_pipeline.cli.options import Config, Json, require_one_format
from dsp_pipeline.cli.terminal import ROWS_ON_SCREEN, print_table, say
from dsp_pipeline.errors import ConfigError


def rejects(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="Only the rows with these ids.")
    ] = None,
    table: Annotated[str | None, typer.Option(help="Only this target table.")] = None,
    reason: Annotated[str | None, typer.Option(help="Only this reason.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for the data's owner.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the rows that were set aside, and those that were copied but look wrong."""
    from dsp_pipeline.config.settings import load_settings
    from dsp_pipeline.migration.journal.rejects import FIELDS, by_reason, listing
    from dsp_pipeline.portal.databases import Databases
    from dsp_pipeline.portal.gate import migrated_geo_target
    from dsp_pipeline.portal.tables import ON_BOTH_TARGETS

    require_one_format(as_csv, as_json)
    settings = load_settings(config)
    known = [*ON_BOTH_TARGETS, *(layer.table for layer in settings.batch.layers)]
    known += [reference.table for reference in settings.pipeline.references]
    if table and table not in known:
        raise ConfigError(f"--table: there is no table {table!r}. Use one of: {', '.join(known)}.")
    with terminal.working(), migrated_geo_target(Databases(settings)) as geo:
        limit = None if as_csv or as_json or ids else ROWS_ON_SCREEN
        rows = listing(geo, table, ids or [], reason, limit)
        if as_csv:
            terminal.print_csv(FIELDS, (row.values() for row in rows))
        elif as_json:
            terminal.print_json_list(rows)
        elif ids:
            _print_rows_of(ids, list(rows), is_filtered=bool(table or reason))
        else:
            _print_summary(list(rows), by_reason(geo, table), reason)


def _print_rows_of(ids: list[str], rows: list[dict[str, Any]], is_filtered: bool) -> None:
    if rows:
        print_table(list(rows[0]), (list(row.values()) for row in rows))
    scope = " under these filters" if is_filtered else ""
    for id in sorted(set(ids) - {row["id"] for row in rows}):
        say(f"{id!r} is neither set aside nor suspect{scope}.")


def _print_summary(
    rows: list[dict[str, Any]], groups: list[dict[str, Any]], reason: str | None
) -> None:
    if not rows:
        reasons = ", ".join(sorted({group["reason"] for group in groups}))
        others = f" for {reason!r}. The reasons at present are: {reasons}" if groups else ""
        say(f"No row is set aside or suspect{others}.")
        return
    print_table(list(rows[0]), (list(row.values()) for row in rows))
    groups = [group for group in groups if reason in (None, group["reason"])]
    if (total := sum(group["rows"] for group in groups)) > len(rows):
        say(f"There are more: these are {len(rows)} of {total:,}. --csv and --json give all.")
    say("")
    headers = ("table", "status", "reason", "rows", "for example")
    print_table(headers, (list(group.values())[: len(headers)] for group in groups))
