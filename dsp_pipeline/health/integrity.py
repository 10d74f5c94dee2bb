"""The checks after a migration that are cheap enough for every run. `dsp verify` is the proof.

Each gives what it found wrong.
"""

from collections.abc import Iterator

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import has_rows, plain_indexes
from dsp_pipeline.db.postgres import Connection, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.migration.journal import rejects
from dsp_pipeline.migration.load.dsp_db import SHAPES
from dsp_pipeline.migration.reconcile import delete_guard
from dsp_pipeline.migration.source import checkpoints, source_rows
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, dsp_table


def _copies(cycle: Cycle) -> Iterator[tuple[Table, str, Connection]]:
    """Yields each table with the name and the connection of each target that has it."""
    for table in cycle.tables.values():
        yield table, "geo-target", cycle.geo
        if table.name in ON_BOTH_TARGETS:
            yield table, "dsp-db", cycle.dsp


def _failing(geo: Connection, target: Connection, table: Table, test: Composable) -> str:
    """Looks at the rows changed last and at the first rows, so the cost stays flat."""
    ids = values(geo, statement("health/select_changed_last", table_name=table.name))
    sample = statement("health/select_failing_sample", table=table.target, ids=ids, test=test)
    return ", ".join(values(target, sample))


def watermarks_exist(cycle: Cycle) -> Iterator[str]:
    """Each table that has rows and dates has a watermark."""
    for table in (table for table in cycle.tables.values() if table.origin.dates):
        if checkpoints.read(cycle.dsp, table)[1] is None and has_rows(cycle.geo, table.target):
            yield f"{table.sync_key} has no watermark"


def sweep_is_recent(cycle: Cycle) -> Iterator[str]:
    """Each table was swept for deletes in the last 25 hours."""
    overdue = statement("health/select_unswept", keys=[t.sync_key for t in cycle.tables.values()])
    return (f"{key} is overdue: run the reconciliation job" for key in values(cycle.dsp, overdue))


def no_deletes_held(cycle: Cycle) -> Iterator[str]:
    """The guard is not holding back rows that are gone from the source."""
    if why := delete_guard.why_held(cycle.dsp):
        yield why.removesuffix(".")


def keys_are_unique(cycle: Cycle) -> Iterator[str]:
    """Each table has a primary or unique key on id."""
    for table, side, target in _copies(cycle):
        if not any(i.unique and i.columns == ["id"] for i in plain_indexes(target, table.target)):
            yield f"{table.name} on {side} has no unique key on id"


def no_rows_set_aside(cycle: Cycle) -> Iterator[str]:
    """Every source row has been copied."""
    for name in cycle.tables:
        if count := rejects.counts(cycle.geo, name).rejects:
            reasons = rejects.describe(cycle.geo, name)
            yield f"{name}: {count:,} set aside: {reasons}; see `dsp rejects`"


def geometries_are_sound(cycle: Cycle) -> Iterator[str]:
    """In a sample, outlines, boxes and centroids are present and in the configured SRID."""
    test = "coalesce(ST_SRID({0}) = {1} AND ({2} OR ST_IsValid({0}, 0)), {3})"
    for table, side, target in _copies(cycle):
        columns = ("geom",) if side == "geo-target" else SHAPES
        for column in columns:
            sound = fragment(
                test, Identifier(column), table.srid, column == "geom", table.is_territory
            )
            if ids := _failing(cycle.geo, target, table, sound):
                yield f"{table.name}.{column} on {side}: {ids}"


def parents_exist(cycle: Cycle) -> Iterator[str]:
    """In a sample, each row's parent is there."""
    test = "({0} IS NULL OR EXISTS (SELECT FROM {1} AS p WHERE p.id = {0}))"
    for table, side, target in _copies(cycle):
        if link := table.link:
            linked = fragment(test, Identifier("t", link.column), dsp_table(link.parent))
            if ids := _failing(cycle.geo, target, table, linked):
                yield f"{table.name} on {side}: {ids}"


def row_counts_match(cycle: Cycle) -> Iterator[str]:
    """Both targets have as many rows as the source has keys, less those set aside."""
    expected = {}
    for name, table in cycle.tables.items():
        keys = fragment("count(DISTINCT {})", source_rows.key_text(table.origin))
        absent = statement(
            "health/count_absent", table=table.target, ids=rejects.set_aside_ids(name)
        )
        with cycle.source.reading() as source:
            expected[name] = value(source, source_rows.select(table.origin, keys)) - value(
                cycle.geo, absent
            )
    for table, side, target in _copies(cycle):
        rows = value(target, fragment("SELECT count(*) FROM {}", table.target))
        if rows != expected[table.name]:
            yield f"{table.name} on {side} has {rows:,} rows, not {expected[table.name]:,}"
