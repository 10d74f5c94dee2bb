"""The one way in which a source row reaches geo-target: stage, validate, merge, journal."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.migration import findings, journal, placement, source_rows
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import LEVELS, PROPERTIES, Table
from dsp_pipeline.services.batches import isolate, spooled
from dsp_pipeline.services.postgres import ROW_ERRORS, first_line, one, pipe, run, stream, values
from dsp_pipeline.services.sql import column_list, fragment, listed, statement

_RETRY_PAUSES = (0.2, 1, 5)
#: From the number of rows read, the statement that records a chunk as finished.
Done = Callable[[int], Composable]


@dataclass
class Copied:
    read: int = 0
    inserted: int = 0
    updated: int = 0
    #: Of ids asked for, those that the source does not have or that were set aside.
    not_landed: list[str] = field(default_factory=list)

    @property
    def changed(self) -> int:
        return self.inserted + self.updated

    def add(self, other: "Copied") -> None:
        self.read += other.read
        self.inserted += other.inserted
        self.updated += other.updated


def copy_rows(
    cycle: Cycle, table: Table, condition: Composable, done: Done, into_empty: bool
) -> Copied:
    """Copies the rows that meet a condition, and runs `done` in the same transaction."""
    try:
        return _patiently(cycle, lambda: _copy(cycle, table, condition, None, done, into_empty))
    except ROW_ERRORS:
        copied = copy_isolating(cycle, table, condition)
        run(cycle.geo, done(copied.read))
        return copied


def copy_isolating(cycle: Cycle, table: Table, condition: Composable) -> Copied:
    """The slow way, for rows among which a database refuses some."""
    origin = table.origin
    keys = source_rows.select(
        origin, fragment("DISTINCT {}", source_rows.key_text(origin)), condition
    )

    def ids() -> Iterable[str]:
        with cycle.source.snapshot() as source:
            yield from (row[0] for row in stream(source, keys))

    return copy_many(cycle, table, ids())


def copy_many(cycle: Cycle, table: Table, ids: Iterable[str]) -> Copied:
    total = Copied()
    with spooled(ids, cycle.settings.pipeline.chunk_rows) as batches:
        for batch in batches:
            total.add(copy_ids(cycle, table, batch))
    return total


def copy_ids(cycle: Cycle, table: Table, ids: Sequence[str]) -> Copied:
    """Reads rows by id from the whole source, whatever their dates."""
    total = Copied()

    def attempt(batch: Sequence[str]) -> None:
        condition = source_rows.with_ids(table.origin, batch)
        copied = _patiently(cycle, lambda: _copy(cycle, table, condition, list(batch)))
        total.add(copied)
        total.not_landed += copied.not_landed

    refused = isolate(ids, attempt)
    findings.save_refusals(cycle.geo, table.name, "load", refused)
    total.read += len(refused)
    total.not_landed += refused
    return total


def _patiently(cycle: Cycle, copy: Callable[[], Copied]) -> Copied:
    """A replica may cancel a read, and a pooler may drop a connection. Both pass."""
    for pause in _RETRY_PAUSES:
        try:
            return copy()
        except psycopg.OperationalError as error:
            if isinstance(error, ROW_ERRORS) or cycle.geo.closed:
                raise
            cycle.progress.warn(f"A chunk failed and is tried again: {first_line(error)}.")
            time.sleep(pause)
    return copy()


def _copy(
    cycle: Cycle,
    table: Table,
    condition: Composable,
    ids: list[str] | None,
    done: Done | None = None,
    into_empty: bool = False,
) -> Copied:
    geo = cycle.geo
    staged = listed(fragment("{} {}", Identifier(f.name), SQL(f.staged_type)) for f in table.fields)
    with geo.transaction():
        run(geo, statement("migration/create_staged", columns=staged))
        with cycle.source.snapshot() as source:
            read = pipe(
                source, source_rows.shaped_rows(table, condition), geo, Identifier("staged")
            )
        findings.begin(geo)
        findings.set_aside(geo, table)
        if table.name == PROPERTIES:
            placement.place_staged(cycle, table)
        findings.note_doubts(geo, table)
        merged = one(geo, _insert(table) if into_empty else _merge(table))
        examined = (
            "row_id IN (SELECT id FROM staged UNION ALL SELECT row_id FROM found "
            "UNION ALL SELECT unnest({}::text[]))"
        )
        findings.save(geo, table.name, "load", fragment(examined, ids or []))
        placement.follow_borders(cycle, merged.reshaped or [])
        absent = fragment("SELECT unnest({}::text[]) EXCEPT SELECT id FROM staged", ids)
        not_landed = values(geo, absent) if ids else []
        if done:
            run(geo, done(read))
    return Copied(read, merged.inserted, merged.updated, not_landed)


def _common(table: Table) -> dict[str, object]:
    return {
        "table": table.target,
        "table_name": table.name,
        "columns": column_list([*table.columns, "geom"]),
        "awaits": journal.awaits(table.name),
        "list_reshaped": table.name == LEVELS[2],
    }


def _insert(table: Table) -> Composable:
    return statement("migration/insert_first_rows", **_common(table))


def _merge(table: Table) -> Composable:
    # Compared as text, as the files show them: 1.0 is not 1.00, and json has no equality.
    differs = "CASE WHEN {}::{kind} IS DISTINCT FROM {}::{kind} THEN {} END"
    kinds = {**dict.fromkeys(table.columns, "text"), "geom": "bytea"}
    link = table.link
    return statement(
        "migration/merge_rows",
        staged_columns=column_list(kinds, "s"),
        differences=listed(
            fragment(differs, Identifier("s", name), Identifier("t", name), name, kind=SQL(kind))
            for name, kind in kinds.items()
        ),
        parent_before=Identifier("t", link.column) if link else SQL("NULL::text"),
        parent_after=(
            Identifier("s" if table.link_field else "t", link.column) if link else SQL("NULL::text")
        ),
        measured=table.name == PROPERTIES,
        **_common(table),
    )
