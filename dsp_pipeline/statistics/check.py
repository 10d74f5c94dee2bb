"""Computes the statistics afresh and compares, for `dsp verify` and for repairs. Writes nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.settings import Settings
from dsp_pipeline.db.batches import each_batch, isolate
from dsp_pipeline.db.postgres import Connection, run, stream_ids, values
from dsp_pipeline.db.sql import TRUE, fragment, statement
from dsp_pipeline.portal.databases import Databases
from dsp_pipeline.portal.tables import PROPERTIES, is_reference
from dsp_pipeline.runtime.workers import share_out
from dsp_pipeline.statistics.queries import Queries
from dsp_pipeline.statistics.rules import naming_failures
from dsp_pipeline.statistics.screening import Screening, fresh_pieces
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
                compared = (values(connection, it) for it in _comparisons(queries, batch))
                found.extend(sorted(set().union(*compared)))

        # The neighbour of a row whose overlay fails may fail as well, and cannot be judged.
        isolate(chunk, attempt)
        return found

    databases.progress.advance(f"statistics: check {name}", 0, 1)
    chunks = each_batch(stream_ids(geo, ids), MAX_CHUNK_ROWS)
    threads = databases.settings.pipeline.workers
    for found in share_out(chunks, check, geo, lambda: closing(databases.geo()), threads):
        yield from found


def _comparisons(queries: Queries, ids: Sequence[str]) -> Iterator[Composable]:
    """Yields queries for the ids that are wrong."""
    if is_reference(queries.name):
        parts = {"table_name": queries.name, "ids": list(ids)}
        fresh = fresh_pieces(queries.name, ids)
        yield statement("statistics/select_wrong_pieces", fresh=fresh, **parts)
    if queries.name == PROPERTIES and queries.settings.pipeline.screens:
        fresh = Screening(queries.settings).screened(ids)
        yield statement("statistics/select_wrong_screened", fresh=fresh, ids=list(ids))
    yield statement(
        "statistics/select_wrong_rows",
        table_name=queries.name,
        ids=list(ids),
        surfaces=queries.surfaces(ids),
        figures=queries.figures(ids, afresh=True),
        has_figures=queries.has_figures,
        stored=queries.stored_ground(),
    )


def wrong_totals(settings: Settings, geo: Connection) -> list[str]:
    """Returns the ids of the level 3 territories whose stored totals are wrong."""
    fresh: dict[str, Composable] = {
        "level_3_total": statement("statistics/select_totals", condition=TRUE)
    }
    if settings.pipeline.screens:
        fresh["screening_total"] = Screening(settings).totals()
    differing = "SELECT level_3 FROM (({0} EXCEPT TABLE {1}) UNION (TABLE {1} EXCEPT {0})) AS rows"
    wrong = set[str]()
    with naming_failures(settings, geo):
        for table, totals in fresh.items():
            wrong.update(
                values(geo, fragment(differing, totals, Identifier("dsp_pipeline", table)))
            )
    return sorted(wrong)


def failed_rows(geo: Connection) -> dict[str, list[str]]:
    """Returns the ids of each table's rows on which an overlay has failed."""
    query = "SELECT table_name, array_agg(row_id) FROM dsp_pipeline.finding WHERE {} GROUP BY 1"
    return dict(run(geo, fragment(query, SQL("step = 'statistics'"))).fetchall())
