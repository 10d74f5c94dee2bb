"""Deletes the rows that a fresh load would not have: gone from the source, or now set aside."""

from collections.abc import Iterator

from psycopg.sql import SQL, Identifier

from dsp_pipeline.errors import GuardError
from dsp_pipeline.migration import (
    comparisons,
    copier,
    findings,
    journal,
    load,
    marks,
    mirror,
    placement,
)
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.scope import Scope, scope_of
from dsp_pipeline.migration.table import LEVELS, MIRRORED, PROPERTIES, Table, link_of
from dsp_pipeline.services.batches import spooled
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.postgres import run, stream_ids, value, values
from dsp_pipeline.services.sql import fragment, statement


def sweep(cycle: Cycle, state: str | None, confirmed: bool) -> dict[str, int]:
    """All tables' deletes happen in one transaction, or none does. Counts them by table."""
    geo, names = cycle.geo, cycle.stored_tables()
    geo.execute(
        "DROP TABLE IF EXISTS pg_temp.doomed;"
        "CREATE TEMP TABLE doomed "
        "(table_name text, id text, orphaned text, UNIQUE (table_name, id))"
    )
    for table in cycle.tables.values():
        _doom_missing(cycle, table, scope_of(cycle, table.name, state))
    geo.execute("ANALYZE doomed")
    for name in names:
        _doom_children(cycle, name)
    counts = dict(geo.execute("SELECT table_name, count(*) FROM doomed GROUP BY 1").fetchall())
    if not confirmed:
        _guard(cycle, counts)
    with geo.transaction():
        for name in reversed(names):
            if name in counts:
                _delete(cycle, name)
    if counts:
        # Orphans learn their fate at the source, and a unique value may have come free.
        for table in cycle.tables.values():
            load.retry_rejects(cycle, table)
    mirror.catch_up(cycle)
    if state is None:
        swept = "UPDATE {} SET last_orphan_check_at = now() WHERE sync_key = ANY ({}::text[])"
        run(
            cycle.dsp,
            fragment(swept, marks.SYNC_STATE, [t.sync_key for t in cycle.tables.values()]),
        )
    return counts


def _suspects(cycle: Cycle, table: Table, scope: Scope) -> Iterator[str]:
    compared = [comparisons.source_ids_against_geo]
    if table.name in MIRRORED:
        compared.append(comparisons.geo_ids_against_dsp)
    for compare in compared:
        yield from (id for id, kind in compare(cycle, table, scope) if kind == "extra")
    rejects = findings.of(
        table.name, SQL("step = 'load' AND rejected AND reason <> 'repeated_key'")
    )
    outdated = "SELECT id FROM {} WHERE id IN ({}) AND {}"
    yield from stream_ids(cycle.geo, fragment(outdated, table.target, rejects, scope.geo))


def _doom_missing(cycle: Cycle, table: Table, scope: Scope) -> None:
    """A row that has only moved, or has just been added, lands when it is read again by id."""
    doom = "INSERT INTO doomed SELECT {}, unnest({}::text[]) ON CONFLICT DO NOTHING"
    with spooled(_suspects(cycle, table, scope), cycle.settings.pipeline.chunk_rows) as batches:
        for batch in batches:
            gone = copier.copy_ids(cycle, table, sorted(set(batch))).not_landed
            run(cycle.geo, fragment(doom, table.name, gone))


def _doom_children(cycle: Cycle, name: str) -> None:
    if link := link_of(name):
        table = cycle.tables.get(name)
        query = statement(
            "reconciliation/doom_children",
            table=dsp_table(name),
            table_name=name,
            link=Identifier(link.column),
            parent_name=link.parent,
            spared=findings.located_by_shape(table) if table and name == PROPERTIES else False,
        )
        run(cycle.geo, query)


def _guard(cycle: Cycle, counts: dict[str, int]) -> None:
    limits, excesses = cycle.settings.pipeline, []
    for name, doomed in counts.items():
        targets = [cycle.geo, cycle.dsp] if name in MIRRORED else [cycle.geo]
        total = max(value(t, fragment("SELECT count(*) FROM {}", dsp_table(name))) for t in targets)
        allowed = max(limits.max_delete_rows, total * limits.max_delete_percent / 100)
        if doomed > allowed or (doomed >= total and limits.max_delete_percent < 100):
            excesses.append(f"{doomed:,} of {total:,} rows of {name}")
    if excesses:
        raise GuardError(
            f"The sweep would delete {' and '.join(sorted(excesses))}, so it deleted nothing. If "
            "the source is being reloaded, wait. If the rows are meant to go, run "
            "`dsp run reconciliation --confirm-deletes` (in Dagster: confirm_deletes: true)."
        )


def _delete(cycle: Cycle, name: str) -> None:
    link = link_of(name)
    if name == LEVELS[2]:
        leaving = values(cycle.geo, fragment("SELECT id FROM doomed WHERE table_name = {}", name))
        placement.follow_borders(cycle, leaving, leaving=True)
    query = statement(
        "reconciliation/delete_doomed",
        table=dsp_table(name),
        table_name=name,
        parent=Identifier(link.column) if link else SQL("NULL::text"),
        measured=name == PROPERTIES,
        awaits=journal.awaits(name),
    )
    run(cycle.geo, query)
