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
    source_rows,
)
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.scope import Scope, require_state, scope_of
from dsp_pipeline.migration.table import LEVELS, MIRRORED, PROPERTIES, Table, link_of
from dsp_pipeline.services.batches import spooled
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.postgres import run, stream_ids, value, values
from dsp_pipeline.services.sql import fragment, statement


def sweep(cycle: Cycle, state: str | None, confirmed: bool) -> dict[str, int]:
    """All tables' deletes happen in one transaction, or none does. Counts them by table."""
    geo, names = cycle.geo, cycle.stored_tables()
    require_state(cycle, state)
    # What dsp-db has yet to follow would count as rows to delete.
    mirror.catch_up(cycle)
    run(geo, statement("reconciliation/create_doomed"))
    for table in cycle.tables.values():
        _doom_missing(cycle, table, scope_of(cycle, table.name, state))
    geo.execute("ANALYZE doomed")
    counts: dict[str, int] = {}
    for name in names:
        _doom_children(cycle, name)
        count = fragment("SELECT count(*) FROM doomed WHERE table_name = {}", name)
        if doomed := value(geo, count):
            counts[name] = doomed
            # Table by table, so that an emptied source does not have all its children read.
            if not confirmed:
                _guard(cycle, name, doomed, state)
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
        for name in names:
            table_parts = {"table": dsp_table(name), "table_name": name}
            run(geo, statement("reconciliation/forget_suspects", **table_parts))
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
    yield from comparisons.orphans(cycle, table)
    rejects = findings.of(
        table.name, SQL("step = 'load' AND rejected AND reason <> 'repeated_key'")
    )
    outdated = "SELECT id FROM {} WHERE id IN ({}) AND {}"
    yield from stream_ids(cycle.geo, fragment(outdated, table.target, rejects, scope.geo))


def _doom_missing(cycle: Cycle, table: Table, scope: Scope) -> None:
    with spooled(_suspects(cycle, table, scope), cycle.settings.pipeline.chunk_rows) as batches:
        for batch in batches:
            gone = _land(cycle, table, sorted(set(batch)))
            parents = _parents_on_dsp_db(cycle, table, gone)
            doom = statement(
                "reconciliation/doom_rows",
                table_name=table.name,
                ids=gone,
                parents=[parents.get(id) for id in gone],
            )
            run(cycle.geo, doom)


def _land(cycle: Cycle, table: Table, ids: list[str]) -> list[str]:
    """Reads rows again by id from the whole source, and gives those that do not land.

    A row may only have moved, and even to a parent that was added after its table was read.
    """
    gone = copier.copy_ids(cycle, table, ids).not_landed
    parent = cycle.tables.get(table.link.parent) if table.link else None
    if not (gone and parent and table.link_field):
        return gone
    origin, link = table.origin, source_rows.value_of(table, table.link_field)
    links = source_rows.select(origin, link, source_rows.with_ids(origin, gone))
    with cycle.source.snapshot() as source:
        named = sorted(set(values(source, links)) - {None})
    absent = "SELECT unnest({0}::text[]) EXCEPT SELECT id FROM {1} WHERE id = ANY ({0}::text[])"
    unknown = values(cycle.geo, fragment(absent, named, parent.target))
    if unknown and len(_land(cycle, parent, unknown)) < len(unknown):
        return copier.copy_ids(cycle, table, gone).not_landed
    return gone


def _parents_on_dsp_db(cycle: Cycle, table: Table, ids: list[str]) -> dict[str, str]:
    """If geo-target has lost a row, only dsp-db knows whose files still hold it."""
    if table.name not in MIRRORED or not table.link:
        return {}
    query = statement(
        "reconciliation/select_parents",
        table=table.target,
        link=Identifier(table.link.column),
        ids=ids,
    )
    return dict(run(cycle.dsp, query).fetchall())


def _doom_children(cycle: Cycle, name: str) -> None:
    if not (link := link_of(name)):
        return
    table = cycle.tables.get(name)
    children = statement(
        "reconciliation/select_children",
        table=dsp_table(name),
        table_name=name,
        link=Identifier(link.column),
        parent_name=link.parent,
        spared=findings.located_by_shape(table) if table and name == PROPERTIES else False,
    )
    if table:
        # When territories merge, their children are often handed over with no new date.
        with spooled(
            stream_ids(cycle.geo, children), cycle.settings.pipeline.chunk_rows
        ) as batches:
            for batch in batches:
                _land(cycle, table, batch)
    doom = "INSERT INTO doomed (table_name, id, orphaned) SELECT {}, * FROM ({}\n) AS children"
    run(cycle.geo, fragment(doom, name, children))


def _guard(cycle: Cycle, name: str, doomed: int, state: str | None) -> None:
    """A state's share is of its own rows, or an emptied source could take state after state."""
    limits = cycle.settings.pipeline

    def rows(scope: Scope) -> int:
        sides = [(cycle.geo, scope.geo), (cycle.dsp, scope.dsp)][: 1 + (name in MIRRORED)]
        count = "SELECT count(*) FROM {} WHERE {}"
        return max(doomed, *(value(t, fragment(count, dsp_table(name), c)) for t, c in sides))

    scope = scope_of(cycle, name, state)
    total = rows(scope)
    if doomed <= max(limits.max_delete_rows, total * limits.max_delete_percent / 100):
        # A small state may well lose its last row of some table.
        all_go = doomed == total and (
            scope.is_everything or doomed == rows(Scope()) or _is_empty_at_source(cycle, name)
        )
        if not all_go or limits.max_delete_percent == 100:
            return
    within = "" if scope.is_everything else f" in {state}"
    raise GuardError(
        f"The sweep would delete {doomed:,} of {total:,} rows of {name}{within}, so it deleted "
        "nothing. If the source is being reloaded, wait. If the rows are meant to go, run "
        "`dsp run reconciliation --confirm-deletes` (in Dagster: confirm_deletes: true)."
    )


def _is_empty_at_source(cycle: Cycle, name: str) -> bool:
    if not (table := cycle.tables.get(name)):
        return False
    any_row = fragment("SELECT EXISTS ({})", source_rows.select(table.origin, SQL("1")))
    with cycle.source.snapshot() as source:
        return not value(source, any_row)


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
