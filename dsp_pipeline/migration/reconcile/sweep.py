"""Deletes the rows that are gone from the source, or are no longer usable there.

A row whose newer version a target refuses is never deleted: its older version stays.
"""

from collections.abc import Iterable, Iterator

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.batches import each_batch
from dsp_pipeline.db.postgres import run, stream_ids, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.journal.changes import change_rows
from dsp_pipeline.migration.load.copier import Copier
from dsp_pipeline.migration.load.placement import Placement
from dsp_pipeline.migration.load.reject_guard import guard_rejects
from dsp_pipeline.migration.reconcile import compare, delete_guard
from dsp_pipeline.migration.reconcile.scope import require_state, scope_of
from dsp_pipeline.migration.source import checkpoints, row_security
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal.tables import LEVELS, ON_BOTH_TARGETS, PROPERTIES, dsp_table, link_of


def possibly_gone(cycle: Cycle, table: Table, state: str | None) -> Iterator[str]:
    """Yields the id of each row that a target may hold wrongly, even through its own damage."""
    scope = scope_of(cycle, table.name, state)
    compared = [compare.source_ids_against_geo(cycle.source, cycle.geo, table, scope)]
    if table.name in ON_BOTH_TARGETS:
        compared.append(compare.geo_ids_against_dsp(cycle.geo, cycle.dsp, table, scope))
    yield from (id for found in compared for id, kind in found if kind == "extra")
    yield from compare.orphans(cycle.geo, table)
    yield from compare.outdated(cycle.geo, table, scope)


class Sweep:
    """One search for rows to delete. Call `consider` for each table, parents first, then `delete`.

    The rows to delete collect in the temporary table `pending_delete`.
    """

    def __init__(self, cycle: Cycle, state: str | None, confirmed: bool) -> None:
        self._cycle = cycle
        self._geo = cycle.geo
        self._tables = cycle.tables
        self._state = state
        self._confirmed = confirmed
        self._names = cycle.stored_tables()
        require_state(self._geo, cycle.dsp, state)
        run(self._geo, statement("migration/reconcile/create_pending_deletes"))

    def delete(self) -> dict[str, int]:
        """Deletes the listed rows of all tables in one transaction, and counts them by table."""
        # The older version of a reject is deleted, so no reject may come here past its guard.
        for table in self._tables.values():
            guard_rejects(self._cycle, table, read=0)
        counts = self._delete_pending() if self.pending() else {}
        dsp = self._cycle.dsp
        if self._confirmed:
            delete_guard.record_confirmation(self._geo, dsp, self._names)
        if self._state is None:
            delete_guard.hold(dsp, [], None)
            if self._confirmed:
                for table in self._tables.values():
                    row_security.accept(self._cycle.source, dsp, table)
        return counts

    def _delete_pending(self) -> dict[str, int]:
        self._geo.execute("ANALYZE pending_delete")
        for name in self._names:
            self._list_children(name)
            # Table by table, so that an emptied source does not have all its children read.
            if not self._confirmed and (deletes := self.pending().get(name)):
                delete_guard.guard_deletes(self._cycle, name, deletes, self._state)
        self._spare_parents_in_use()
        counts = self.pending()
        with self._geo.transaction():
            for name in reversed(counts):
                self._delete(name)
        # Orphans learn their fate at the source, and a unique value may have come free.
        if counts:
            for table in self._tables.values():
                Copier(self._cycle, table).retry_rejects()
        return counts

    def finish(self) -> None:
        """Records a sweep of all that is `possibly_gone`. Call once dsp-db has followed."""
        if self._state is not None:
            return
        dsp = self._cycle.dsp
        keys = [table.sync_key for table in self._tables.values()]
        for name in self._names:
            forget = statement(
                "migration/reconcile/forget_suspects", table=dsp_table(name), table_name=name
            )
            run(self._geo, forget)
        swept = "UPDATE {} SET last_orphan_check_at = now() WHERE sync_key = ANY ({}::text[])"
        run(dsp, fragment(swept, checkpoints.WATERMARKS, keys))

    def pending(self) -> dict[str, int]:
        found = dict(
            self._geo.execute(
                "SELECT table_name, count(*) FROM pending_delete GROUP BY 1"
            ).fetchall()
        )
        return {name: found[name] for name in self._names if name in found}

    def consider(self, table: Table, ids: Iterable[str]) -> None:
        """Lists those of the ids that are not copied when they are read again."""
        for batch in each_batch(ids, self._cycle.limits.chunk_rows):
            not_copied = self._read_again(table, sorted(set(batch)))
            others = "SELECT unnest({}::text[]) EXCEPT {}"
            gone = values(
                self._geo, fragment(others, not_copied, rejects.refused_by_target(table.name))
            )
            # If geo-target has lost a row, only dsp-db knows whose files still hold it.
            parents = (
                compare.parents(self._cycle.dsp, table.name, gone)
                if table.name in ON_BOTH_TARGETS
                else {}
            )
            parts = {"table_name": table.name, "ids": gone, "parents": list(map(parents.get, gone))}
            run(self._geo, statement("migration/reconcile/list_deletes", **parts))

    def _read_again(self, table: Table, ids: list[str]) -> list[str]:
        """Reads rows by id from the whole source, and gives those that are not copied.

        A row may only have moved, and even to a parent that was added after its table was read.
        """
        copier = Copier(self._cycle, table)
        gone = copier.copy_ids(ids).not_copied
        parent = self._tables.get(table.link.parent) if table.link else None
        if not (gone and parent):
            return gone
        named = sorted(set(compare.parents_at_source(self._cycle.source, table, gone).values()))
        absent = "SELECT unnest({0}::text[]) EXCEPT SELECT id FROM {1} WHERE id = ANY ({0}::text[])"
        unknown = values(self._geo, fragment(absent, named, parent.target))
        if unknown and len(self._read_again(parent, unknown)) < len(unknown):
            return copier.copy_ids(gone).not_copied
        return gone

    def _about_children(self, query: str, name: str) -> Composable | None:
        if not (link := link_of(name)):
            return None
        # A property that is placed by location outlives its territory, and is placed again.
        table = self._tables.get(name) if name == PROPERTIES else None
        return statement(
            query,
            table=dsp_table(name),
            table_name=name,
            link=Identifier(link.column),
            parent_name=link.parent,
            independent=rejects.located_by_shape(table) if table else SQL("false"),
        )

    def _list_children(self, name: str) -> None:
        if not (children := self._about_children("migration/reconcile/select_children", name)):
            return
        if table := self._tables.get(name):
            # When territories merge, their children are often handed over with no new date.
            for batch in each_batch(stream_ids(self._geo, children), self._cycle.limits.chunk_rows):
                self._read_again(table, batch)
        children = fragment("{} AND id NOT IN ({})", children, rejects.refused_by_target(name))
        insert = "INSERT INTO pending_delete SELECT {}, * FROM ({}\n) AS children"
        run(self._geo, fragment(insert, name, children))

    def _spare_parents_in_use(self) -> None:
        """Takes a parent off the list if a child's move to another parent was refused."""
        for name in reversed(self._names):
            if spare := self._about_children("migration/reconcile/spare_parents", name):
                run(self._geo, spare)

    def _delete(self, name: str) -> None:
        run(self._geo, statement("migration/reconcile/begin_deleting", table_name=name))
        if name == LEVELS[2]:
            leaving = values(self._geo, SQL("SELECT id FROM deleted"))
            Placement(self._geo, self._tables).follow_borders(leaving, leaving=True)
        change_rows(self._geo, name, Identifier("deleted"), ["id"], deleting=True)
