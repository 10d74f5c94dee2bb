"""Creates missing tables, columns and indexes on the targets, and follows a new SRID."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.alchemy import create_table
from dsp_pipeline.db.introspection import Column, Columns, table_columns, table_exists
from dsp_pipeline.db.locks import Locks
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, listed
from dsp_pipeline.migration.journal import entries
from dsp_pipeline.migration.source import checkpoints
from dsp_pipeline.migration.tables import contract
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.migration.targets import definitions, indexes
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table, qualified_name, schema_of


def prepare(tables: Collection[Table], on_geo: Locks, on_dsp: Locks, measuring: bool) -> None:
    geo, dsp = on_geo.connection, on_dsp.connection
    of_tables = [(geo, schema) for schema in {schema_of(table.name) for table in tables}]
    for target, schema in (geo, "dsp"), (dsp, "dsp"), (dsp, "data_migration"), *of_tables:
        # Asking first spares a role that owns its schemas the privilege to create them.
        if not value(target, fragment("SELECT to_regnamespace({})", schema)):
            run(target, fragment("CREATE SCHEMA {}", Identifier(schema)))
    if not table_exists(dsp, checkpoints.WATERMARKS):
        create_table(dsp, definitions.WATERMARKS)
    for name in LEVELS:
        for target in geo, dsp:
            if not table_exists(target, dsp_table(name)):
                create_table(target, definitions.territory(name, on_dsp_db=target is dsp))
    for table in (table for table in tables if not table.is_territory):
        read_again = partial(_read_again, geo, dsp, table.name)
        _conform(on_geo, table, contract.geo_layout(table), read_again, fillfactor=100)
        indexes.follow_source(on_geo, table.name, contract.copied_indexes(table))
        if table.name == PROPERTIES:
            # Room on each page lets the KPI step set `area` without touching any index.
            _conform(on_dsp, table, contract.dsp_layout(table), read_again, fillfactor=50)
    if measuring and not table_exists(dsp, dsp_table("kpi_measure")):
        with dsp.transaction():
            create_table(dsp, definitions.KPI_MEASURE)
            dsp.execute("DELETE FROM dsp_pipeline.signature WHERE subject = 'kpis'")


def _read_again(geo: Connection, dsp: Connection, name: str) -> None:
    checkpoints.distrust(dsp, name)
    entries.record_everything(geo, name)


def _conform(
    locks: Locks,
    table: Table,
    layout: contract.Layout,
    read_again: Callable[[], None],
    fillfactor: int,
) -> None:
    existing = table_columns(locks.connection, table.target)
    progress = locks.progress
    if not existing:
        create_table(locks.connection, definitions.features(table.name, layout.columns, fillfactor))
    elif changes := list(_changes(existing, layout.columns)):
        progress.info(
            f"{qualified_name(table.name)} has a new column or SRID; all its rows are read again."
        )
        # First, so that a crash in between cannot leave a new column empty for good.
        read_again()
        locks.alter(table.target, fragment("ALTER TABLE {} {}", table.target, listed(changes)))
    indexes.create_missing(locks, table.name, layout.indexes)


def _changes(existing: Columns, wanted: list[Column]) -> Iterator[Composable]:
    for column in wanted:
        name = Identifier(column.name)
        stored = existing.get(column.name)
        if stored is None:
            yield fragment("ADD {} {}", name, SQL(column.type))
        elif stored.base == "geometry" and stored.srid not in (None, column.srid):
            retype = "ALTER {0} TYPE geometry({1}, {2}) USING ST_Transform({0}, {2})"
            yield fragment(retype, name, SQL(stored.modifiers[0]), column.srid)
