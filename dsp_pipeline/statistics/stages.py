"""Works off what is due: reads rows, finds their overlaps, computes and screens, and sums.

A chunk takes its rows off the list in the transaction that does their work, and lists what follows
from it. So a run may be stopped at any moment, and an edit reaches only its neighbours.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import count

import psycopg
from psycopg.sql import SQL, Composable

from dsp_pipeline.db.batches import each_batch, isolate
from dsp_pipeline.db.postgres import Connection, first_line, run, stream_ids, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.journal import statistics_due
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table, is_reference
from dsp_pipeline.runtime.workers import share_out
from dsp_pipeline.statistics import rules
from dsp_pipeline.statistics.queries import Queries, table_names, theme_tables
from dsp_pipeline.statistics.screening import Screening, fresh_pieces

MAX_CHUNK_ROWS = 2000
_Work = Callable[[Connection, Sequence[str]], None]


@contextmanager
def chunk_transaction(geo: Connection) -> Iterator[None]:
    with geo.transaction():
        # These tables grow a thousandfold within a run, which the planner does not know.
        geo.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")
        geo.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        statistics_due.keep_withdrawals_waiting(geo)
        yield


def make_due(geo: Connection, stage: str, table_name: str, ids: Sequence[str]) -> None:
    insert = "INSERT INTO dsp_pipeline.statistics_due SELECT {}, {}, unnest({}::text[])"
    run(geo, fragment(insert, stage, table_name, list(ids)))


class Stages:
    def __init__(self, databases: Databases, geo: Connection) -> None:
        self._databases = databases
        self._settings = databases.settings
        self._geo = geo
        self._names = table_names(databases.settings)
        self._screening = Screening(databases.settings)
        #: The totals of these level 3 territories were summed again.
        self.summed: set[str] = set()

    def work_off(self) -> int:
        """Does all that is due, and counts the properties whose figures were computed."""
        geo = self._geo
        computed = 0
        run(geo, statement("statistics/forget_other_tables", tables=self._names))
        for name in self._names:
            self._list_every_row(name)
            # Two chunks could wait for each other's overlaps or tiles, once there are any.
            is_parallel = not value(geo, statement("statistics/has_overlaps", table_name=name))
            queries = Queries(self._settings, name)
            self._each(
                "read",
                name,
                partial(self._read, queries),
                partial(self._read_bare, queries),
                is_parallel,
            )
        for name in PROPERTIES, *theme_tables(self._settings):
            queries = Queries(self._settings, name)
            self._each("overlaps", name, partial(_find_overlaps, queries))
            rows = self._each(
                "figures", name, partial(_compute, queries), partial(_compute_bare, queries)
            )
            if name == PROPERTIES:
                computed += rows
        self._each("screen", PROPERTIES, self._screen, _leave_unscreened)
        self._each("total", "", self._sum)
        return computed

    def _list_every_row(self, name: str) -> None:
        """Lists each row as due in place of a first load's one entry, once all are there."""
        if value(self._geo, statement("statistics/is_whole_table_due", table_name=name)):
            with self._geo.transaction():
                parts = {"table": dsp_table(name), "table_name": name}
                run(self._geo, statement("statistics/list_every_row", **parts))
                if is_reference(name):
                    # Its figures were unknown until now, even where it touches nothing.
                    run(self._geo, statement("statistics/list_all_totals"))

    def _each(
        self,
        stage: str,
        name: str,
        work: _Work,
        instead: _Work | None = None,
        is_parallel: bool = True,
    ) -> int:
        """Does `work` on a stage's due rows, and counts them. Where it fails, `instead` is done."""
        due = fragment("stage = {} AND table_name = {}", stage, name)
        distinct = "SELECT count(DISTINCT row_id) FROM dsp_pipeline.statistics_due WHERE {}"
        if not (total := int(value(self._geo, fragment(distinct, due)))):
            return 0
        limits = self._settings.pipeline
        finished = count(1)
        size = min(limits.chunk_rows, MAX_CHUNK_ROWS)
        done = "DELETE FROM dsp_pipeline.statistics_due WHERE {} AND row_id = ANY ({}::text[])"

        def attempt(geo: Connection, act: _Work | None, ids: Sequence[str]) -> None:
            with chunk_transaction(geo):
                # First, so that a change which commits from now on stays listed.
                run(geo, fragment(done, due, list(ids)))
                if act:
                    act(geo, ids)

        def do_chunk(geo: Connection, ids: list[str]) -> None:
            if failed := isolate(ids, partial(attempt, geo, work)):
                with geo.transaction():
                    attempt(geo, instead, list(failed))
                    parts = {"ids": list(failed), "details": list(failed.values())}
                    run(geo, statement("statistics/note_failures", table_name=name, **parts))
            task = f"statistics: {stage} {name}"
            self._databases.progress.advance(task, min(total, next(finished) * size), total)

        ids = stream_ids(
            self._geo, statement("statistics/select_due", stage=stage, table_name=name)
        )
        threads = limits.workers if is_parallel else 1
        share_out(each_batch(ids, size), do_chunk, self._geo, self._worker, threads)
        return total

    def _worker(self) -> closing[Connection]:
        return closing(self._databases.geo())

    def _read(
        self, queries: Queries, geo: Connection, ids: Sequence[str], with_outline: bool = True
    ) -> None:
        if changed := values(geo, queries.changed(ids)):
            self._replace(queries, geo, changed, with_outline)
        if is_reference(queries.name):
            parts = {"table_name": queries.name, "ids": list(ids)}
            fresh = fresh_pieces(queries.name, ids)
            run(geo, statement("statistics/save_pieces", fresh=fresh, **parts))
        if queries.name == PROPERTIES and self._settings.pipeline.screens:
            # A rule may use any column, so even an edit that leaves the outline changes the totals.
            make_due(geo, "screen", PROPERTIES, ids)

    def _replace(
        self, queries: Queries, geo: Connection, changed: list[str], with_outline: bool
    ) -> None:
        statistics_due.forget_rows(geo, queries.name, changed)
        stages = ["overlaps", "figures"] if queries.has_figures else []
        surfaces = queries.surfaces(changed, with_outline)
        parts = {"table_name": queries.name, "surfaces": surfaces, "stages": stages}
        run(geo, statement("statistics/add_surfaces", **parts))
        statistics_due.forget_tiles(geo, queries.name, changed)
        if queries.name == LEVELS[2]:
            affected = statement("statistics/select_properties_at_borders", ids=changed)
            make_due(geo, "figures", PROPERTIES, values(geo, affected))
        if queries.name in LEVELS:
            make_due(geo, "total", "", changed if queries.name == LEVELS[2] else [""])
        if queries.name == PROPERTIES:
            for layer in theme_tables(self._settings):
                parts = {"table": dsp_table(layer), "table_name": layer, "ids": changed}
                run(geo, statement("statistics/list_features", **parts))

    def _read_bare(self, queries: Queries, geo: Connection, ids: Sequence[str]) -> None:
        """Reads rows without their outlines.

        One that cannot be repaired has no area, but its row still counts.
        """
        filtered = "SELECT is_left_out FROM ({}) AS r WHERE id = {}"
        for id in ids:
            try:
                run(geo, fragment(filtered, queries.rows(), id))
            except psycopg.DataError as error:
                raise ConfigError(
                    f"pipeline.statistics-filter: fails on the property {id!r}: "
                    f"{first_line(error)}. Mend that row, or make the condition allow for it."
                ) from None
        self._read(queries, geo, ids, with_outline=False)

    def _screen(self, geo: Connection, ids: Sequence[str]) -> None:
        screened = self._screening.screened(ids)
        run(geo, statement("statistics/save_screened", ids=list(ids), screened=screened))

    def _sum(self, geo: Connection, ids: Sequence[str]) -> None:
        among = fragment("level_3 = ANY ({}::text[])", list(ids))
        totals = statement("statistics/select_totals", condition=among)
        run(geo, fragment("DELETE FROM dsp_pipeline.level_3_total WHERE {}", among))
        run(geo, fragment("INSERT INTO dsp_pipeline.level_3_total {}", totals))
        if self._settings.pipeline.screens:
            self._sum_screening(geo, among, ids)
        self.summed.update(ids)

    def _sum_screening(self, geo: Connection, among: Composable, ids: Sequence[str]) -> None:
        run(geo, fragment("DELETE FROM dsp_pipeline.screening_total WHERE {}", among))
        insert = "INSERT INTO dsp_pipeline.screening_total {}"
        with rules.naming_failures(self._settings, geo):
            run(geo, fragment(insert, self._screening.totals(ids)))


def _leave_unscreened(geo: Connection, ids: Sequence[str]) -> None:
    nothing = SQL("TABLE dsp_pipeline.screened LIMIT 0")
    run(geo, statement("statistics/save_screened", ids=list(ids), screened=nothing))


def _find_overlaps(queries: Queries, geo: Connection, ids: Sequence[str]) -> None:
    run(geo, queries.add_overlaps(ids))
    statistics_due.list_neighbours(geo, queries.name, ids)


def _compute(queries: Queries, geo: Connection, ids: Sequence[str]) -> None:
    run(geo, queries.add_tiles(ids))
    figures = queries.figures(ids)
    parts = {"table_name": queries.name, "ids": list(ids), "figures": figures}
    run(geo, statement("statistics/save_figures", **parts))


def _compute_bare(queries: Queries, geo: Connection, ids: Sequence[str]) -> None:
    parts = {"table_name": queries.name, "ids": list(ids)}
    figures = statement("statistics/select_bare_figures", **parts)
    run(geo, statement("statistics/save_figures", figures=figures, **parts))
