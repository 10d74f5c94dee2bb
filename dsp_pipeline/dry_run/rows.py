"""What a run would do to one table. It finds and tests the rows as that run does."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.batches import Sample, each_batch, isolate
from dsp_pipeline.db.introspection import has_rows, table_columns, table_exists
from dsp_pipeline.db.postgres import ROW_ERRORS, one, run, stream_ids, value, values
from dsp_pipeline.db.sql import TRUE, fragment, listed, statement
from dsp_pipeline.dry_run import planned
from dsp_pipeline.errors import GuardError
from dsp_pipeline.migration.journal import changes, rejects
from dsp_pipeline.migration.journal.change_guard import DrasticChanges, find_drastic_changes
from dsp_pipeline.migration.load import reject_guard
from dsp_pipeline.migration.load.placement import Placement
from dsp_pipeline.migration.load.staging import ids_where, stage
from dsp_pipeline.migration.reconcile import compare, delete_guard
from dsp_pipeline.migration.reconcile.scope import Scope, scope_of
from dsp_pipeline.migration.source import changed_rows, checkpoints, source_rows
from dsp_pipeline.migration.source.scan_status import scan_status
from dsp_pipeline.migration.steps import RunOptions
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import bookkeeping
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table


@dataclass(frozen=True)
class TablePlan:
    table: str
    added: int
    edited: int
    deleted: int
    #: This is the total, including the rows that are rejects now and would stay so.
    set_aside: int
    #: It counts the edited rows by the column that changes.
    columns: dict[str, int]
    #: The run would add these columns to an existing table.
    new_columns: list[str]
    new_srid: int | None


class TablePreview:
    """Plans one table's part of a run. Call `plan`, for parents first, and then `guards`."""

    def __init__(self, cycle: Cycle, table: Table, options: RunOptions, reconciling: bool) -> None:
        self._cycle = cycle
        self._geo = cycle.geo
        self._table = table
        self._options = options
        self._existing = table_columns(cycle.geo, table.target)
        self._new_columns = [name for name in table.columns if name not in self._existing]
        stored_srid = self._existing["geom"].srid if self._existing else None
        self._new_srid = table.srid if stored_srid not in (None, table.srid) else None
        self._is_set_up = bookkeeping.exist(cycle.geo, cycle.dsp)
        self._has_rows = bool(self._existing) and has_rows(cycle.geo, table.target)
        self._compares_all = reconciling or options.state is not None
        self._scope = scope_of(cycle, table.name, options.state) if options.state else Scope()
        self._is_deleting = self._has_rows and (
            self._compares_all
            or cycle.settings.watches_undated_changes
            or cycle.settings.sweeps_in_every_cycle
        )
        self._is_scanning = cycle.settings.watches_undated_changes and not self._compares_all
        self._drastic = DrasticChanges()
        #: It holds the numbers of new rejects and of rows read, for the load and then for the scan.
        self._rejects_by_step: list[tuple[int, int]] = []

    def plan(self) -> TablePlan:
        geo, table = self._geo, self._table
        read = self._examine(self._to_load())
        self._examine(self._set_aside_now())
        old = self._has_passed if self._compares_all else self._before_the_load
        of_load = self._count_rejects_besides(old)
        self._rejects_by_step.append((of_load, read))
        if self._is_deleting:
            # A scan also reads the rows that the load has just read.
            scanned = Sample(0)
            self._examine(scanned.watch(self._to_scan()))
            self._examine(self._to_sweep())
            of_scan = self._count_rejects_besides(self._has_passed) - of_load
            self._rejects_by_step.append((max(of_scan, 0), scanned.total))
            self._plan_orphans()
        found = one(geo, statement("dry_run/count_planned", table_name=table.name))._asdict()
        new_columns = self._new_columns if self._existing else []
        return TablePlan(table.name, **found, new_columns=new_columns, new_srid=self._new_srid)

    def guards(self, plan: TablePlan) -> Iterator[str]:
        """Yields the message of each guard that would stop the run or hold back its deletes."""
        cycle = self._cycle
        table = self._table
        state = self._options.state
        tests: list[Callable[[], None]] = []
        if not self._options.confirm_changes:
            tests.append(self._guard_rejects)
            tests.append(
                partial(cycle.change_guard.check, self._geo, table, self._scope.geo, self._drastic)
            )
        if plan.deleted and not self._options.confirm_deletes:
            tests.append(
                partial(
                    delete_guard.guard_deletes, cycle, table.name, plan.deleted, state, plan.added
                )
            )
        for test in tests:
            try:
                test()
            except GuardError as error:
                yield str(error)

    def _guard_rejects(self) -> None:
        earlier = 0
        if self._is_set_up:
            _, earlier = reject_guard.count_rejects(self._cycle, self._table)
        for rows, read in self._rejects_by_step:
            reject_guard.check(self._cycle, self._table, rows, earlier, read, details="")
            earlier += rows

    def _count_rejects_besides(self, old: Composable) -> int:
        """Counts the planned rejects, without the stored ones that meet a condition."""
        planned_ids = "SELECT id FROM planned WHERE table_name = {} AND is_set_aside"
        count = "SELECT count(*) FROM ({} EXCEPT {} AND {}) AS new"
        query = fragment(count, fragment(planned_ids, self._table.name), self._known, old)
        return int(value(self._geo, query))

    @property
    def _has_passed(self) -> Composable:
        passed = fragment("(accepted_at IS NOT NULL OR {})", reject_guard.went_with_parent())
        return passed if self._is_set_up else self._before_the_load

    @property
    def _known(self) -> Composable:
        """Returns a query for the ids that are set aside now."""
        if not self._is_set_up:
            return SQL("SELECT '' WHERE false")
        return rejects.ids_where(self._table.name, SQL("step = 'load' AND rejected"))

    @property
    def _before_the_load(self) -> Composable:
        """Returns the condition that a reject is older than the unfinished load, if there is one.

        The rejects of a load that has failed on them count again when it is repeated.
        """
        began = "SELECT started_at FROM dsp_pipeline.load WHERE table_name = {}"
        earlier = fragment("first_seen_at < ALL ({})", fragment(began, self._table.name))
        return earlier if self._is_set_up else TRUE

    def _set_aside_now(self) -> Iterator[str]:
        return stream_ids(self._geo, self._known)

    @property
    def _is_comparable(self) -> bool:
        return self._is_set_up and self._has_rows and not (self._new_columns or self._new_srid)

    def _to_load(self) -> Iterator[str]:
        cycle, table = self._cycle, self._table
        if not self._is_comparable:
            yield from ids_where(cycle.source, table, self._scope.source)
        elif self._compares_all:
            yield from self._differing()
        else:
            seen = checkpoints.source_status(cycle.source, cycle.dsp, table, cycle.lookback)
            since = checkpoints.window_start(seen.start, cycle.lookback)
            if seen.read_until:
                unread = source_rows.changed_after(table.origin, seen.read_until)
                yield from ids_where(cycle.source, table, unread)
                oldest_xid = seen.stored.oldest_xid if seen.stored else None
                yield from self._late(since, seen.read_until, oldest_xid)
            elif seen.reason:
                changed = source_rows.changed_since(table.origin, since)
                yield from ids_where(cycle.source, table, changed)

    def _late(
        self, since: datetime | None, until: datetime, oldest_xid: int | None
    ) -> Iterator[str]:
        """Yields only what the load would read again, since rejects are a share of those rows."""
        source, table = self._cycle.source, self._table
        try:
            yield from changed_rows.late(source, self._geo, table, since, until, oldest_xid)
        except ROW_ERRORS:
            yield from ids_where(source, table, source_rows.changed_since(table.origin, since))

    def _differing(self) -> Iterator[str]:
        source = self._cycle.source
        table = self._table
        scope = self._scope
        try:
            found = changed_rows.by_contents(source, self._geo, table, scope.source, scope.geo)
            yield from (id for id, _ in found)
        except ROW_ERRORS:
            yield from ids_where(source, table, TRUE)

    def _to_scan(self) -> Iterator[str]:
        cycle, table = self._cycle, self._table
        if self._is_scanning and self._is_comparable:
            last = self._is_set_up and scan_status(cycle.source, cycle.dsp, table, cycle.limits)
            if last and last.oldest_xid is not None:
                yield from changed_rows.by_xmin(cycle.source, table, last.oldest_xid)
            else:
                yield from self._differing()

    def _to_sweep(self) -> Iterator[str]:
        cycle = self._cycle
        geo = self._geo
        table = self._table
        for id, kind in compare.source_ids_against_geo(cycle.source, geo, table, self._scope):
            if kind == "extra" or self._is_scanning:
                yield id
        if link := table.link:
            children = "SELECT id FROM {} WHERE {} IN ({})"
            gone = planned.ids_of(link.parent, "delete")
            yield from stream_ids(
                geo, fragment(children, table.target, Identifier(link.column), gone)
            )

    def _examine(self, ids: Iterable[str]) -> int:
        """Plans the rows that have not been examined yet, and returns their number."""
        geo = self._geo
        name = self._table.name
        total = 0
        unseen = (
            "SELECT unnest({0}::text[]) EXCEPT SELECT id FROM planned WHERE {1} AND id = ANY ({0})"
        )
        refuse = "INSERT INTO planned SELECT {}, unnest({}::text[]), NULL, true"
        for batch in each_batch(ids, self._cycle.limits.chunk_rows):
            if batch := values(geo, fragment(unseen, batch, fragment("table_name = {}", name))):
                run(geo, fragment(refuse, name, list(isolate(batch, self._plan_batch))))
                total += len(batch)
        return total

    def _plan_batch(self, ids: Sequence[str]) -> None:
        cycle = self._cycle
        geo = self._geo
        table = self._table
        link = self._table.link
        with planned.noting(geo):
            stage(
                cycle.source, geo, table, source_rows.with_ids(table.origin, ids), self._parents()
            )
            if table.name == PROPERTIES and table_exists(geo, dsp_table(LEVELS[2])):
                Placement(geo, cycle.tables).place_staged()
            query = statement(
                "dry_run/plan_rows",
                table_name=table.name,
                ids=list(ids),
                stored=self._stored(),
                differences=changes.differences([*table.columns, "geom"]),
                parent=Identifier("s", link.column) if link and table.link_field else None,
                name=Identifier("s", "name") if table.is_territory else None,
                deleting=self._is_deleting,
                refusals=rejects.TARGET_REFUSALS,
            )
            run(geo, query)
            if self._has_rows:
                self._drastic.add(find_drastic_changes(geo, table, self._stored()))

    def _parents(self) -> Composable | None:
        """Returns a query for the parents' ids after their load."""
        if not (link := self._table.link):
            return None
        added = planned.ids_of(link.parent, "insert")
        if not table_exists(self._geo, dsp_table(link.parent)):
            return fragment("({})", added)
        return fragment("(SELECT id::text FROM {} UNION ALL {})", dsp_table(link.parent), added)

    def _stored(self) -> Composable:
        """Returns the table with the columns and the SRID that the run would give it."""
        if not self._existing:
            return SQL("(SELECT * FROM staged WHERE false)")
        new = [fragment("NULL::text AS {}", Identifier(name)) for name in self._new_columns]
        old = [Identifier(name) for name in self._existing if name != "geom"]
        geom = fragment(
            "ST_Transform(geom, {}) AS geom" if self._new_srid else "geom", self._new_srid
        )
        return fragment("(SELECT {} FROM {})", listed([*old, geom, *new]), self._table.target)

    def _plan_orphans(self) -> None:
        table = self._table
        if table.link:
            is_placed = table.name == PROPERTIES and self._is_set_up
            query = statement(
                "dry_run/plan_orphans",
                table_name=table.name,
                parent_name=table.link.parent,
                independent=rejects.located_by_shape(table) if is_placed else SQL("false"),
            )
            run(self._geo, query)
