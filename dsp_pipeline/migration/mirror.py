"""Brings dsp-db up to the journal: attributes, box and centroid, but never the outline."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.migration import findings, indexes, journal
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import MIRRORED, PROPERTIES, Field, Table
from dsp_pipeline.services.batches import isolate, spooled
from dsp_pipeline.services.catalogue import dsp_table, has_rows, table_columns, table_exists
from dsp_pipeline.services.postgres import ROW_ERRORS, Databases, pipe, run, stream_ids, values
from dsp_pipeline.services.sql import column_list, fragment, listed, statement

SHAPES = ("boundary_box", "centroid_coordinates")


def mirrored_fields(cycle: Cycle, table: Table) -> list[Field]:
    """While the KPI step runs, `area` on dsp-db is its to write."""
    owned = "area" if cycle.measuring and table.name == PROPERTIES else None
    return [field for field in table.fields if field.name != owned]


def summaries(cycle: Cycle, table: Table, condition: Composable) -> Composable:
    """geo-target's rows as dsp-db holds them."""
    stored = table_columns(cycle.dsp, table.target)
    fields = [Field(field.target, stored[field.name]) for field in mirrored_fields(cycle, table)]
    return statement(
        "migration/select_summaries",
        fields=listed(fragment("{}::{}", Identifier(f.name), SQL(f.staged_type)) for f in fields),
        in_degrees=table.in_degrees,
        table=table.target,
        condition=condition,
    )


def catch_up(cycle: Cycle) -> None:
    """Parents are written before their children and deleted after them, for the foreign keys."""
    due = values(cycle.geo, statement("migration/select_tables_to_mirror"))
    names = [name for name in MIRRORED if name in due]
    unwritten = [name for name in names if name not in cycle.tables]
    for name in names:
        if name in cycle.tables:
            _write(cycle, cycle.tables[name])
    for name in reversed(names):
        _apply(cycle, name, _waiting(cycle, name, present=False), _delete)
    # A table that is switched off has no description, so only its deletes can be followed.
    done = "'dsp_db' = ANY (awaits) AND (kind = 'delete' OR table_name <> ALL ({}::text[]))"
    journal.finish(cycle.geo, cycle.dsp, "dsp_db", fragment(done, unwritten))


def _waiting(cycle: Cycle, name: str, present: bool) -> Iterator[str]:
    query = statement(
        "migration/select_ids_to_mirror", table=dsp_table(name), table_name=name, present=present
    )
    return stream_ids(cycle.geo, query)


def _write(cycle: Cycle, table: Table) -> None:
    whole = "table_name = {} AND row_id IS NULL AND 'dsp_db' = ANY (awaits)"
    if not journal.is_waiting(cycle.geo, fragment(whole, table.name)):
        _apply(cycle, table.name, _waiting(cycle, table.name, present=True), _upsert)
    elif not _fill(cycle, table):
        ids = stream_ids(cycle.geo, fragment("SELECT id FROM {}", table.target))
        _apply(cycle, table.name, ids, _upsert)
    connect, threads = Databases(cycle.settings).dsp, cycle.settings.pipeline.workers
    indexes.rebuild(cycle.dsp, table.name, connect, threads)


def _columns(cycle: Cycle, table: Table) -> list[str]:
    return [*(field.name for field in mirrored_fields(cycle, table)), *SHAPES]


def _fill(cycle: Cycle, table: Table) -> bool:
    """Copies straight into an empty table; says whether that could be done."""
    if has_rows(cycle.dsp, table.target):
        return False
    indexes.defer(cycle.dsp, table.name)
    into = fragment("{} ({})", table.target, column_list(_columns(cycle, table)))
    with suppress(*ROW_ERRORS):
        pipe(cycle.geo, summaries(cycle, table, SQL("true")), cycle.dsp, into)
        return True
    return False


def _apply(
    cycle: Cycle, name: str, ids: Iterator[str], write: Callable[[Cycle, str, list[str]], None]
) -> None:
    def attempt(batch: Sequence[str]) -> None:
        with cycle.dsp.transaction():
            write(cycle, name, list(batch))
        run(cycle.geo, statement("migration/withdraw_refusals", table_name=name, ids=list(batch)))

    with spooled(ids, cycle.settings.pipeline.chunk_rows) as batches:
        for batch in batches:
            # An entry that can never finish would hold back its whole state's downloads.
            findings.save_refusals(cycle.geo, name, "dsp_db", isolate(batch, attempt))


def _upsert(cycle: Cycle, name: str, ids: list[str]) -> None:
    table = cycle.tables[name]
    columns = _columns(cycle, table)
    create = "CREATE TEMP TABLE staged ON COMMIT DROP AS SELECT {} FROM {} LIMIT 0"
    run(cycle.dsp, fragment(create, column_list(columns), table.target))
    rows = summaries(cycle, table, fragment("id = ANY ({}::text[])", ids))
    pipe(cycle.geo, rows, cycle.dsp, Identifier("staged"))
    upsert = statement(
        "migration/upsert_summaries",
        table=table.target,
        columns=column_list(columns),
        old_columns=column_list(columns, "stored"),
        new_columns=column_list(columns, "excluded"),
    )
    run(cycle.dsp, upsert)


def _delete(cycle: Cycle, name: str, ids: list[str]) -> None:
    delete = "DELETE FROM {} WHERE {} = ANY ({}::text[])"
    measures = dsp_table("kpi_measure")
    if name == PROPERTIES and table_exists(cycle.dsp, measures):
        run(cycle.dsp, fragment(delete, measures, Identifier("area_of_interest_id"), ids))
    run(cycle.dsp, fragment(delete, dsp_table(name), Identifier("id"), ids))
