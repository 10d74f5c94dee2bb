"""Brings dsp-db up to the journal: attributes, box and centroid, but never the outline."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.batches import each_batch, isolate
from dsp_pipeline.db.introspection import (
    first_srid,
    has_rows,
    is_in_degrees,
    table_columns,
    table_exists,
)
from dsp_pipeline.db.postgres import ROW_ERRORS, pipe, run, stream_ids, value, values
from dsp_pipeline.db.sql import TRUE, column_list, fragment, listed, statement
from dsp_pipeline.migration.journal import entries, rejects
from dsp_pipeline.migration.tables.table import Field
from dsp_pipeline.migration.targets import indexes
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, PROPERTIES, dsp_table

SHAPES = ("boundary_box", "centroid_coordinates")


def catch_up(cycle: Cycle) -> None:
    """Writes the journal's due changes to dsp-db.

    Parents are written before their children and deleted after them, for the foreign keys.
    """
    due = values(cycle.geo, statement("migration/load/select_tables_due"))
    # A table that dsp-db lacks has its job off, and is filled whole when that is turned on.
    names = [n for n in ON_BOTH_TARGETS if n in due and table_exists(cycle.dsp, dsp_table(n))]
    copies = [LightCopy(cycle, name) for name in names]
    for copy in copies:
        copy.write_due_rows()
        deferred = indexes.deferred_tables(cycle.dsp) & {copy.name}
        indexes.rebuild(cycle.databases.dsp, deferred, cycle.limits.workers)
    for copy in reversed(copies):
        copy.delete_due_rows()
    entries.finish(cycle.geo, cycle.dsp, "dsp_db")


class LightCopy:
    """One table on dsp-db."""

    def __init__(self, cycle: Cycle, name: str) -> None:
        self.name = name
        self._table = dsp_table(name)
        self._geo = cycle.geo
        self._dsp = cycle.dsp
        self._locks = cycle.databases.locks(cycle.dsp)
        self._chunk_rows = cycle.limits.chunk_rows
        on_geo, on_dsp = (table_columns(side, self._table) for side in (cycle.geo, cycle.dsp))
        # While the KPI step runs, `area` on dsp-db is its to write.
        not_ours = ["area"] if cycle.measuring and name == PROPERTIES else []
        if table := cycle.tables.get(name):
            self.compared_columns = names = [c for c in table.columns if c not in not_ours]
            self._in_degrees = table.in_degrees
        else:
            # Its job is off, so there is no description. What geo-target has must still arrive.
            names = [c for c in on_geo if c in on_dsp and c not in (*not_ours, *SHAPES)]
            self.compared_columns = [c for c in names if not on_dsp[c].has_default and c != "area"]
            self._in_degrees = is_in_degrees(cycle.geo, first_srid(cycle.geo, self._table))
        self._fields = [Field(on_geo[c], on_dsp[c]) for c in names]
        self._columns = [*names, *SHAPES]

    def select(self, condition: Composable) -> Composable:
        """Returns a query on geo-target for the table's rows as dsp-db holds them."""
        casts = (fragment("{}::{}", Identifier(f.name), SQL(f.staged_type)) for f in self._fields)
        return statement(
            "migration/load/select_light_rows",
            fields=listed(casts),
            in_degrees=self._in_degrees,
            table=self._table,
            condition=condition,
        )

    def write_due_rows(self) -> None:
        whole = fragment(
            "table_name = {} AND row_id IS NULL AND {}", self.name, entries.due_to("dsp_db")
        )
        if not entries.is_waiting(self._geo, whole):
            self._apply(self._due_ids(present=True), self.upsert)
        elif not self._fill():
            self._apply(
                stream_ids(self._geo, fragment("SELECT id FROM {}", self._table)), self.upsert
            )

    def delete_due_rows(self) -> None:
        self._apply(self._due_ids(present=False), self._delete)

    def _due_ids(self, present: bool) -> Iterator[str]:
        parts = {"table": self._table, "table_name": self.name, "present": present}
        return stream_ids(self._geo, statement("migration/load/select_ids_due", **parts))

    def _fill(self) -> bool:
        """Copies straight into an empty table; says whether that could be done."""
        if has_rows(self._dsp, self._table):
            return False
        more_than_a_chunk = "SELECT EXISTS (SELECT FROM {} OFFSET {})"
        if value(self._geo, fragment(more_than_a_chunk, self._table, self._chunk_rows)):
            indexes.defer(self._locks, self.name)
        into = fragment("{} ({})", self._table, column_list(self._columns))
        with suppress(*ROW_ERRORS):
            pipe(self._geo, self.select(TRUE), self._dsp, into)
            return True
        return False

    def _apply(self, ids: Iterator[str], write: Callable[[list[str]], None]) -> None:
        # The files come from geo-target, so they have had these rows all along.
        readers = [r for r in entries.readers_of(self.name) if r not in ("dsp_db", "flags")]
        withdraw = partial(
            statement, "migration/load/withdraw_refusals", table_name=self.name, readers=readers
        )

        def attempt(batch: Sequence[str]) -> None:
            with self._dsp.transaction():
                write(list(batch))
            run(self._geo, withdraw(ids=list(batch)))

        for batch in each_batch(ids, self._chunk_rows):
            # An entry that can never finish would hold back its whole state's downloads.
            rejects.save_refusals(self._geo, self.name, "dsp_db", isolate(batch, attempt))

    def upsert(self, ids: list[str]) -> None:
        create = "CREATE TEMP TABLE staged ON COMMIT DROP AS SELECT {} FROM {} LIMIT 0"
        run(self._dsp, fragment(create, column_list(self._columns), self._table))
        rows = self.select(fragment("id = ANY ({}::text[])", ids))
        pipe(self._geo, rows, self._dsp, Identifier("staged"))
        upsert = statement(
            "migration/load/upsert_light_rows",
            table=self._table,
            columns=column_list(self._columns),
            old_columns=column_list(self._columns, "stored"),
            new_columns=column_list(self._columns, "excluded"),
        )
        run(self._dsp, upsert)

    def _delete(self, ids: list[str]) -> None:
        delete = "DELETE FROM {} WHERE {} = ANY ({}::text[])"
        measures = dsp_table("kpi_measure")
        if self.name == PROPERTIES and table_exists(self._dsp, measures):
            run(self._dsp, fragment(delete, measures, Identifier("area_of_interest_id"), ids))
        run(self._dsp, fragment(delete, self._table, Identifier("id"), ids))
