"""Computes the statistics afresh and compares, for `dsp verify` and for repairs. Writes nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from psycopg.sql import SQL, Composable

from dsp_pipeline.db.batches import each_batch, isolate
from dsp_pipeline.db.postgres import Connection, run, stream_ids, values
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.runtime.workers import share_out
from dsp_pipeline.statistics.queries import Queries
from dsp_pipeline.statistics.stages import MAX_CHUNK_ROWS, chunk_transaction


def wrong_rows(
    databases: Databases, geo: Connection, name: str, state: str | None
) -> Iterator[str]:
    queries = Queries(databases.settings, name)
    among: Composable = TRUE
    if state is not None and queries.has_figures:
        among = fragment(
            "level_3 IN (SELECT id FROM dsp.territory_level_3 WHERE parent_id = {})", state
        )
    ids = statement(
        "statistics/select_ids_to_check", rows=queries.rows(), table_name=name, among=among
    )

    def check(connection: Connection, chunk: list[str]) -> list[str]:
        found: list[str] = []

        def attempt(batch: Sequence[str]) -> None:
            with chunk_transaction(connection):
                found.extend(values(connection, _comparison(queries, batch)))

        # The neighbour of a row whose overlay fails may fail as well, and cannot be judged.
        isolate(chunk, attempt)
        return found

    databases.progress.advance(f"statistics: check {name}", 0, 1)
    chunks = each_batch(stream_ids(geo, ids), MAX_CHUNK_ROWS)
    threads = databases.settings.pipeline.workers
    for found in share_out(chunks, check, geo, lambda: closing(databases.geo()), threads):
        yield from found


def _comparison(queries: Queries, ids: Sequence[str]) -> Composable:
    return statement(
        "statistics/select_wrong_rows",
        table_name=queries.name,
        ids=list(ids),
        surfaces=queries.surfaces(ids),
        figures=queries.figures(ids, afresh=True),
        has_figures=queries.has_figures,
        stored=queries.stored_ground(),
    )


def wrong_totals(geo: Connection) -> list[str]:
    """Returns the ids of the level 3 territories whose stored totals are wrong."""
    fresh = statement("statistics/select_totals", condition=TRUE)
    differing = "({0} EXCEPT {1}) UNION ({1} EXCEPT {0})"
    rows = fragment(differing, fresh, fragment("TABLE dsp_pipeline.level_3_total"))
    return values(geo, fragment("SELECT DISTINCT level_3 FROM ({}) AS differing ORDER BY 1", rows))


def failed_rows(geo: Connection) -> dict[str, list[str]]:
    """Returns the ids of each table's rows on which an overlay has failed."""
    query = "SELECT table_name, array_agg(row_id) FROM dsp_pipeline.finding WHERE {} GROUP BY 1"
    return dict(run(geo, fragment(query, SQL("step = 'statistics'"))).fetchall())
