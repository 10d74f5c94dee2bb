"""The comparisons that reconciliation repairs from and that `dsp verify` reports."""

from collections.abc import Iterator
from functools import partial

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.migration import findings, kpis, mirror, source_rows
from dsp_pipeline.migration.compare import Kind, Side, differences
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.scope import Scope
from dsp_pipeline.migration.table import PROPERTIES, Table
from dsp_pipeline.services.catalogue import dsp_table
from dsp_pipeline.services.digest import row_digest
from dsp_pipeline.services.postgres import Connection, snapshot, stream_ids, values
from dsp_pipeline.services.sql import column_list, fragment, listed, statement

Differences = Iterator[tuple[str, Kind]]


def _target(connection: Connection, rows: Composable) -> Side:
    return Side(partial(snapshot, connection), rows)


def _without(ids: list[str], rows: Composable) -> Composable:
    if not ids:
        return rows
    return fragment(
        "SELECT * FROM ({}\n) AS r (id, digest) WHERE id <> ALL ({}::text[])", rows, ids
    )


def _refused(cycle: Cycle, name: str, step: str) -> list[str]:
    """Rows that a database would not take, or even read, have no digest to compare."""
    condition = fragment("step = {} AND reason = 'refused'", step)
    return values(cycle.geo, findings.of(name, condition))


def source_rows_against_geo(cycle: Cycle, table: Table, scope: Scope) -> Differences:
    """Known rejects count as held by geo-target, for as long as they are unchanged."""
    refused = _refused(cycle, table.name, "load")
    shaped = source_rows.shaped_rows(table, scope.source)
    original = fragment(
        "SELECT coalesce(id, ''), {} FROM ({}\n) AS r", findings.staged_digest(table), shaped
    )
    held: list[Composable] = [Identifier(name) for name in table.columns]
    if table.name == PROPERTIES:
        named = "CASE WHEN NOT {} THEN territory_level_3_id END"
        held[table.columns.index("territory_level_3_id")] = fragment(
            named, findings.located_by_shape(table)
        )
    accounted = statement(
        "reconciliation/select_accounted_rows",
        table=table.target,
        table_name=table.name,
        digest=row_digest(listed([*held, SQL("false")]), Identifier("geom")),
        condition=scope.geo,
        reject_condition=scope.is_everything,
    )
    return differences(
        Side(cycle.source.snapshot, _without(refused, original)),
        _target(cycle.geo, _without(refused, accounted)),
    )


def orphans(cycle: Cycle, table: Table) -> Iterator[str]:
    """No digest shows these: each may equal its source row, and yet no load would take it."""
    if table.link:
        query = statement(
            "reconciliation/select_orphans",
            table=table.target,
            table_name=table.name,
            link=Identifier(table.link.column),
            parent=dsp_table(table.link.parent),
        )
        yield from stream_ids(cycle.geo, query)


def _ids(id: Composable) -> Composable:
    return fragment("{0}, {1}", id, row_digest(id))


def _stored_ids(table: Table, condition: Composable) -> Composable:
    return fragment("SELECT {} FROM {} WHERE {}", _ids(SQL("id::text")), table.target, condition)


def source_ids_against_geo(cycle: Cycle, table: Table, scope: Scope) -> Differences:
    origin, condition = table.origin, scope.source
    if not table.is_territory:
        drawn = "{} AND NOT ST_IsEmpty({}::geometry)"
        condition = fragment(drawn, condition, Identifier(origin.geometry.name))
    original = source_rows.select(origin, _ids(source_rows.key_text(origin)), condition)
    return differences(
        Side(cycle.source.snapshot, original), _target(cycle.geo, _stored_ids(table, scope.geo))
    )


def geo_ids_against_dsp(cycle: Cycle, table: Table, scope: Scope) -> Differences:
    return differences(
        _target(cycle.geo, _stored_ids(table, scope.geo)),
        _target(cycle.dsp, _stored_ids(table, scope.dsp)),
    )


def geo_rows_against_dsp(cycle: Cycle, table: Table, scope: Scope) -> Differences:
    """Attributes, box and centroid."""
    refused = _refused(cycle, table.name, "dsp_db")
    fields = column_list(field.name for field in mirror.mirrored_fields(cycle, table))
    digest = row_digest(fields, *map(Identifier, mirror.SHAPES))
    original = fragment(
        "SELECT id, {} FROM ({}\n) AS r", digest, mirror.summaries(cycle, table, scope.geo)
    )
    copy = fragment("SELECT id::text, {} FROM {} WHERE {}", digest, table.target, scope.dsp)
    return differences(
        _target(cycle.geo, _without(refused, original)), _target(cycle.dsp, _without(refused, copy))
    )


def measures_against_dsp(cycle: Cycle, scope: Scope, careful: bool) -> Differences:
    """Measures every property and feature in scope again."""

    def among(condition: Composable) -> Composable:
        return fragment("id IN (SELECT id FROM dsp.area_of_interest WHERE {})", condition)

    def digests(measures: Composable, value: str) -> Composable:
        # OFFSET keeps the planner from measuring each row twice.
        query = "SELECT id, {} FROM ({}\nOFFSET 0) AS m (id, name, value) WHERE value IS NOT NULL"
        digest = row_digest(fragment("id, name, trim_scale({})", SQL(value)))
        return _without(refused, fragment(query, digest, measures))

    refused = _refused(cycle, PROPERTIES, "dsp_db")
    measured = kpis.measures(cycle.settings.kpis, among(scope.geo), careful)
    stored = statement("reconciliation/select_stored_measures", among=among(scope.dsp))
    return differences(
        _target(cycle.geo, digests(measured, "round(value, 3)")),
        _target(cycle.dsp, digests(stored, "value")),
    )
