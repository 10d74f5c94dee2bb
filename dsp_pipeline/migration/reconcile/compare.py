"""The comparisons that reconciliation repairs from and that `dsp verify` reports.

That of whole source rows with geo-target is in `source/changed_rows.py`, as loads use it too.
"""

from collections.abc import Iterator

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.config.tables import Kpis
from dsp_pipeline.db.checksums import DifferingIds, Side, differing_ids, row_digest
from dsp_pipeline.db.postgres import Connection, Source, run, stream_ids
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.migration.derive.kpis import measures
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.load.dsp_db import SHAPES, LightCopy
from dsp_pipeline.migration.reconcile.scope import Scope
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal.tables import dsp_table, link_of


def orphans(geo: Connection, table: Table) -> Iterator[str]:
    """Yields the ids of the stored rows whose parent is missing.

    No digest shows these: each may equal its source row, and yet no load would take it.
    """
    if table.link:
        query = statement(
            "migration/reconcile/select_orphans",
            table=table.target,
            link=Identifier(table.link.column),
            parent=dsp_table(table.link.parent),
            set_aside=rejects.set_aside_ids(table.name),
        )
        yield from stream_ids(geo, query)


def outdated(geo: Connection, table: Table, scope: Scope) -> Iterator[str]:
    """Yields the ids that geo-target holds in an older version, as the newest one is a reject."""
    query = "SELECT id FROM {} WHERE id IN ({}) AND {}"
    return stream_ids(
        geo, fragment(query, table.target, rejects.set_aside_ids(table.name), scope.geo)
    )


def _ids(id: Composable) -> Composable:
    return fragment("{0}, {1}", id, row_digest(id))


def _stored_ids(target: Connection, table: Table, condition: Composable) -> Side:
    query = fragment("SELECT {} FROM {} WHERE {}", _ids(SQL("id::text")), table.target, condition)
    return Side.on(target, query)


def source_ids_against_geo(
    source: Source, geo: Connection, table: Table, scope: Scope
) -> DifferingIds:
    origin, condition = table.origin, scope.source
    if not table.is_territory:
        drawn = "{} AND NOT ST_IsEmpty({}::geometry)"
        condition = fragment(drawn, condition, Identifier(origin.geometry.name))
    original = source_rows.select(origin, _ids(source_rows.key_text(origin)), condition)
    return differing_ids(Side(source.reading, original), _stored_ids(geo, table, scope.geo))


def geo_ids_against_dsp(
    geo: Connection, dsp: Connection, table: Table, scope: Scope
) -> DifferingIds:
    return differing_ids(_stored_ids(geo, table, scope.geo), _stored_ids(dsp, table, scope.dsp))


def geo_rows_against_dsp(
    geo: Connection, dsp: Connection, light: LightCopy, scope: Scope
) -> DifferingIds:
    """Yields the ids whose attributes, box or centroid differ between the targets."""
    digest = row_digest(column_list(light.compared_columns), *map(Identifier, SHAPES))
    original = fragment("SELECT id, {} FROM ({}\n) AS r", digest, light.select(scope.geo))
    copy = fragment(
        "SELECT id::text, {} FROM {} WHERE {}", digest, dsp_table(light.name), scope.dsp
    )
    return differing_ids(Side.on(geo, original), Side.on(dsp, copy))


def measures_against_dsp(
    geo: Connection, dsp: Connection, kpis: Kpis, scope: Scope, careful: bool
) -> DifferingIds:
    """Measures every property and feature in scope again."""

    def among(condition: Composable) -> Composable:
        return fragment("id IN (SELECT id FROM dsp.area_of_interest WHERE {})", condition)

    def digests(target: Connection, rows: Composable, value: str) -> Side:
        # OFFSET keeps the planner from measuring each row twice.
        query = "SELECT id, {} FROM ({}\nOFFSET 0) AS m (id, name, value) WHERE value IS NOT NULL"
        digest = row_digest(fragment("id, name, trim_scale({})", SQL(value)))
        return Side.on(target, fragment(query, digest, rows))

    measured = measures(kpis, among(scope.geo), careful)
    stored = statement("migration/reconcile/select_stored_measures", among=among(scope.dsp))
    return differing_ids(digests(geo, measured, "round(value, 3)"), digests(dsp, stored, "value"))


def parents(target: Connection, name: str, ids: list[str]) -> dict[str, str]:
    """Returns each row's parent by the row's id, leaving out the rows that have none."""
    if not (link := link_of(name)):
        return {}
    query = "SELECT id, {0} FROM {1} WHERE id = ANY ({2}::text[]) AND {0} IS NOT NULL"
    return dict(
        run(target, fragment(query, Identifier(link.column), dsp_table(name), ids)).fetchall()
    )


def parents_at_source(source: Source, table: Table, ids: list[str]) -> dict[str, str]:
    if not (ids and table.link_field):
        return {}
    pairs = listed(
        [source_rows.key_text(table.origin), source_rows.value_of(table, table.link_field)]
    )
    with source.reading() as connection:
        rows = run(
            connection,
            source_rows.select(table.origin, pairs, source_rows.with_ids(table.origin, ids)),
        )
        return {id: parent for id, parent in rows if parent}
