"""The checks after a migration that are cheap enough for every run. `dsp verify` is the proof.

Each gives what it found wrong.
"""

from psycopg.sql import Composable, Identifier

from dsp_pipeline.migration import findings, marks, source_rows
from dsp_pipeline.migration.cycle import Cycle
from dsp_pipeline.migration.table import MIRRORED, Table
from dsp_pipeline.services.catalogue import dsp_table, has_rows, plain_indexes
from dsp_pipeline.services.postgres import Connection, value, values
from dsp_pipeline.services.sql import fragment, statement


def _targets(cycle: Cycle, table: Table) -> dict[str, Connection]:
    return {"geo-target": cycle.geo} | ({"dsp-db": cycle.dsp} if table.name in MIRRORED else {})


def watermarks_exist(cycle: Cycle) -> list[str]:
    """Each table that has rows has a watermark."""
    return [
        f"{table.sync_key} has no watermark"
        for table in cycle.tables.values()
        if marks.read(cycle.dsp, table)[1] is None and has_rows(cycle.geo, table.target)
    ]


def sweep_is_recent(cycle: Cycle) -> list[str]:
    """Each table was swept for deletes in the last 25 hours."""
    overdue = statement(
        "migration/select_unswept", keys=[t.sync_key for t in cycle.tables.values()]
    )
    return [f"{key} is overdue: run the reconciliation job" for key in values(cycle.dsp, overdue)]


def keys_are_unique(cycle: Cycle) -> list[str]:
    """Each table has a primary or unique key on id."""
    return [
        f"{table.name} on {side} has no unique key on id"
        for table in cycle.tables.values()
        for side, target in _targets(cycle, table).items()
        if not any(i.unique and i.columns == ["id"] for i in plain_indexes(target, table.target))
    ]


def no_rows_set_aside(cycle: Cycle) -> list[str]:
    """Every source row has landed."""
    counts = {name: findings.counts(cycle.geo, name) for name in cycle.tables}
    return [
        f"{name}: {found.rejects:,} set aside, most for {found.commonest}; see `dsp rejects`"
        for name, found in counts.items()
        if found.rejects
    ]


def _failing(cycle: Cycle, table: Table, target: Connection, test: Composable) -> list[str]:
    """Looks at the rows changed last and at the first rows, so the cost stays flat."""
    latest = (
        "SELECT row_id FROM (SELECT * FROM dsp_pipeline.journal ORDER BY seq DESC LIMIT 1000) "
        "AS j WHERE table_name = {}"
    )
    ids = values(cycle.geo, fragment(latest, table.name))
    return values(
        target, statement("migration/select_failing_sample", table=table.target, ids=ids, test=test)
    )


def geometries_are_sound(cycle: Cycle) -> list[str]:
    """In a sample, outlines, boxes and centroids are present and in the configured SRID."""
    problems = []
    for table in cycle.tables.values():
        for side, target in _targets(cycle, table).items():
            for column in (
                ("geom",) if side == "geo-target" else ("boundary_box", "centroid_coordinates")
            ):
                test = "coalesce(ST_SRID({0}) = {1} AND ({2} OR ST_IsValid({0}, 0)), {3})"
                sound = fragment(
                    test, Identifier(column), table.srid, column == "geom", table.is_territory
                )
                if ids := _failing(cycle, table, target, sound):
                    problems.append(f"{table.name}.{column} on {side}: {', '.join(ids)}")
    return problems


def parents_exist(cycle: Cycle) -> list[str]:
    """In a sample, each row's parent is there."""
    problems = []
    for table in cycle.tables.values():
        for side, target in _targets(cycle, table).items() if table.link else ():
            assert table.link
            test = "({0} IS NULL OR EXISTS (SELECT FROM {1} AS p WHERE p.id = {0}))"
            linked = fragment(
                test, Identifier("t", table.link.column), dsp_table(table.link.parent)
            )
            if ids := _failing(cycle, table, target, linked):
                problems.append(f"{table.name} on {side}: {', '.join(ids)}")
    return problems


def row_counts_match(cycle: Cycle) -> list[str]:
    """Both targets have as many rows as the source has keys, less those set aside."""
    problems = []
    for table in cycle.tables.values():
        keys = fragment("count(DISTINCT {})", source_rows.key_text(table.origin))
        with cycle.source.snapshot() as source:
            expected = value(source, source_rows.select(table.origin, keys))
        for (side, target), step in zip(
            _targets(cycle, table).items(), ("load", "dsp_db"), strict=False
        ):
            aside = fragment("step = {} AND rejected AND reason <> 'repeated_key'", step)
            count = fragment(
                "SELECT count(DISTINCT row_id) FROM ({}) AS f", findings.of(table.name, aside)
            )
            expected -= value(cycle.geo, count)
            rows = value(target, fragment("SELECT count(*) FROM {}", table.target))
            if rows != expected:
                problems.append(f"{table.name} on {side} has {rows:,} rows, not {expected:,}")
    return problems
