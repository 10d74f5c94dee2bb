"""Finds the source rows that geo-target lacks or holds otherwise, without moving any row."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.checksums import DifferingIds, Side, differing_ids, differing_keys, row_digest
from dsp_pipeline.db.postgres import Connection, Source, stream_ids
from dsp_pipeline.db.sql import TRUE, fragment, listed, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.source import source_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal.tables import PROPERTIES


def by_contents(
    source: Source,
    geo: Connection,
    table: Table,
    at_source: Composable = TRUE,
    on_geo: Composable = TRUE,
) -> DifferingIds:
    """Yields the ids whose contents differ, among the rows that meet a condition on each side.

    An unchanged reject counts as a row that geo-target holds.
    """
    shaped = source_rows.shaped_rows(table, at_source)
    original = fragment(
        "SELECT coalesce(id, ''), {} FROM ({}\n) AS r", rejects.staged_digest(table), shaped
    )
    held: list[Composable] = [Identifier(name) for name in table.columns]
    if table.name == PROPERTIES:
        named = fragment(
            "CASE WHEN NOT {} THEN territory_level_3_id END", rejects.located_by_shape(table)
        )
        held[table.columns.index("territory_level_3_id")] = named
    accounted = statement(
        "migration/source/select_accounted_rows",
        table=table.target,
        table_name=table.name,
        digest=row_digest(listed([*held, SQL("false")]), Identifier("geom")),
        condition=on_geo,
        set_aside=rejects.set_aside_ids(table.name),
        with_rejects=on_geo is TRUE,
    )
    # Rows that a database would not take, or even read, have no digest to compare.
    if refused := rejects.refused_ids(geo, table.name, "load"):
        others = "SELECT * FROM ({}\n) AS r (id, digest) WHERE id <> ALL ({}::text[])"
        original, accounted = (fragment(others, rows, refused) for rows in (original, accounted))
    return differing_ids(Side(source.reading, original), Side.on(geo, accounted))


def by_keys(source: Source, geo: Connection, table: Table) -> DifferingIds:
    """Yields the keys that only one side has. A reject counts as a row that geo-target holds."""
    origin = table.origin
    key = source_rows.key_text(table.origin)
    keys = source_rows.select(origin, key if origin.key_is_unique else SQL("DISTINCT ") + key)
    accounted = statement(
        "migration/source/select_accounted_keys",
        table=table.target,
        set_aside=rejects.set_aside_ids(table.name),
    )
    return differing_keys(Side(source.reading, keys), Side.on(geo, accounted))


def by_xmin(source: Source, table: Table, oldest_xid: int) -> Iterator[str]:
    """Yields the ids of the rows that this transaction or a later one has written.

    A frozen row keeps its xmin, which after a wraparound can look like one of the future. Its age
    is then negative.
    """
    recent = fragment("age(xmin) BETWEEN 0 AND age({}::xid)", str(oldest_xid % 2**32))
    keys = source_rows.select(table.origin, source_rows.key_text(table.origin), recent)
    with source.reading() as connection:
        yield from stream_ids(connection, keys)


def late(
    source: Source,
    geo: Connection,
    table: Table,
    since: datetime | None,
    until: datetime,
    oldest_xid: int | None,
) -> Iterator[str]:
    """Yields the ids that an earlier load has missed among the rows dated between two instants.

    After a bulk import that is every row, so only keys and dates are compared where they suffice. A
    second edit can keep a coarse date, and is then known by its `xmin`, or else by its contents.
    """
    origin = table.origin
    at_source = fragment(
        "{} AND {} IS NOT TRUE",
        source_rows.changed_since(origin, since),
        source_rows.changed_after(origin, until),
    )
    dates = [f for f in table.fields if f.source in origin.dates and f.target.base == "timestamptz"]
    is_dated = {field.source for field in dates} == set(origin.dates)
    on_geo: Composable = TRUE
    if is_dated and since:
        # A date with no zone is sought up to a day early at the source.
        zoneless = any(date.base != "timestamptz" for date in origin.dates)
        earliest = since - timedelta(hours=27 * zoneless)
        tests = (fragment("{} >= {}", Identifier(field.name), earliest) for field in dates)
        on_geo = fragment("({})", SQL(" OR ").join(tests))
    coarse = source_rows.has_coarse_dates(origin, until) or any(it.is_withheld for it in dates)
    if is_dated and (not coarse or (origin.has_xmin and oldest_xid)):
        key = source_rows.key_text(origin)
        no = SQL("false")
        since_xid = fragment("age(xmin) <= age({0}::xid) OR age({0}::xid) < 0", str(oldest_xid))
        stamps = (source_rows.value_of(table, field) for field in dates)
        theirs = row_digest(listed([key, since_xid if coarse else no, *stamps]))
        ours = row_digest(listed([SQL("id"), no, *(Identifier(field.name) for field in dates)]))
        original = source_rows.select(origin, listed([key, theirs]), at_source)
        copy = fragment("SELECT id::text, {} FROM {} WHERE {}", ours, table.target, on_geo)
        found = differing_ids(Side(source.reading, original), Side.on(geo, copy))
    else:
        found = by_contents(source, geo, table, at_source, on_geo)
    yield from (id for id, kind in found if kind != "extra")
