"""Creates missing tables, columns and indexes on the targets, and follows a new SRID."""

from collections.abc import Callable

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.migration import contract, indexes, journal, marks
from dsp_pipeline.migration.table import LEVELS, PROPERTIES, Table, link_of
from dsp_pipeline.services import catalogue
from dsp_pipeline.services.catalogue import Column, Index, dsp_table, table_exists
from dsp_pipeline.services.postgres import Connection, alter, first_line, run, value
from dsp_pipeline.services.progress import Progress
from dsp_pipeline.services.sql import fragment, listed, statement


def prepare(
    tables: list[Table], geo: Connection, dsp: Connection, measuring: bool, progress: Progress
) -> None:
    for connection, schema in (geo, "dsp"), (dsp, "dsp"), (dsp, "data_migration"):
        # Asking first spares a role that owns its schemas the privilege to create them.
        if not value(connection, fragment("SELECT to_regnamespace({})", schema)):
            run(connection, fragment("CREATE SCHEMA {}", Identifier(schema)))
    if not table_exists(dsp, marks.SYNC_STATE):
        run(dsp, statement("schema/03_create_sync_state"))
    for name in LEVELS:
        _create_territory(geo, name, light=False)
        _create_territory(dsp, name, light=True)
    for table in tables:
        if table.is_territory:
            continue

        def backfill(table: Table = table) -> None:
            marks.distrust(dsp, table.name)
            journal.record_everything(geo, table.name)

        _conform(geo, table, contract.geo_layout(table), backfill, progress)
        if table.name == PROPERTIES:
            # Room on each page lets the KPI step set `area` without touching any index.
            _conform(dsp, table, contract.dsp_layout(table), backfill, progress, fillfactor=50)
    if measuring and not table_exists(dsp, dsp_table("kpi_measure")):
        with dsp.transaction():
            run(dsp, statement("schema/02_create_kpi_measure"))
            dsp.execute("DELETE FROM dsp_pipeline.signature WHERE subject = 'kpis'")


def _create_territory(connection: Connection, name: str, light: bool) -> None:
    table, link = dsp_table(name), link_of(name)
    if table_exists(connection, table):
        return
    shapes = {"geom": "MultiPolygon"}
    if light:
        shapes = {"boundary_box": "Polygon", "centroid_coordinates": "Point"}
    flags = (
        ", requires_s3_file_regeneration boolean NOT NULL DEFAULT false"
        ", last_generated_s3_file_at timestamptz"
    )
    parent = fragment("")
    wanted = [Index(f"idx_{name}_{column}", [column], False, "gist") for column in shapes]
    # The contract's `_updated_at` index really covers created_at.
    suffix = "created_at" if light and not link else "updated_at"
    wanted.append(Index(f"idx_{name}_{suffix}", ["created_at"], False, "btree"))
    if link:
        parent = fragment("parent_id varchar(64) REFERENCES {} (id),", dsp_table(link.parent))
        wanted.append(Index(f"idx_{name}_parent_id", ["parent_id"], False, "btree"))
    with connection.transaction():
        create = statement(
            "schema/01_create_territory",
            table=table,
            parent=parent,
            shapes=listed(
                _definition(Column(column, f"geometry({kind})", "geometry"))
                for column, kind in shapes.items()
            ),
            flags=SQL(flags if light and link else ""),
        )
        run(connection, create)
        for index in wanted:
            indexes.create(connection, name, index)
        if light and link:
            pending = "CREATE INDEX {} ON {} (id) WHERE requires_s3_file_regeneration"
            index_name = Identifier(f"idx_{name}_requires_s3_file_regeneration")
            run(connection, fragment(pending, index_name, table))


def _definition(column: Column) -> Composable:
    return fragment("{} {}", Identifier(column.name), SQL(column.type))


def _conform(
    connection: Connection,
    table: Table,
    layout: contract.Layout,
    backfill: Callable[[], None],
    progress: Progress,
    fillfactor: int = 100,
) -> None:
    existing = catalogue.table_columns(connection, table.target)
    if not existing:
        # Coordinates do not compress, so an outline stays in its row while that fits a page.
        create = (
            "CREATE TABLE {} ({}, PRIMARY KEY (id)) "
            "WITH (fillfactor = {}, toast_tuple_target = 8160)"
        )
        columns = listed(map(_definition, layout.columns))
        run(connection, fragment(create, table.target, columns, fillfactor))
    elif changes := _changes(existing, layout.columns):
        progress.info(f"dsp.{table.name} has a new column or SRID; all its rows are read again.")
        # First, so that a crash in between cannot leave a new column empty for good.
        backfill()
        alter(connection, fragment("ALTER TABLE {} {}", table.target, listed(changes)))
    wanted = {column.name for column in layout.columns}
    if "geom" in wanted and (extra := [c for c in existing if c not in {*wanted, "updated_at"}]):
        progress.warn(
            f"dsp.{table.name} on geo-target has columns that the settings do not fill: "
            f"{', '.join(extra)}. They go stale and stay in the downloads until you drop them."
        )
    for index in indexes.missing(connection, table.name, layout.indexes):
        try:
            indexes.create(connection, table.name, index)
        except (psycopg.IntegrityError, psycopg.errors.InsufficientPrivilege) as error:
            progress.warn(f"Index {index.name} was not created: {first_line(error)}.")


def _changes(existing: catalogue.Columns, wanted: list[Column]) -> list[Composable]:
    changes: list[Composable] = []
    for column in wanted:
        stored = existing.get(column.name)
        if stored is None:
            changes.append(fragment("ADD {}", _definition(column)))
        elif stored.base == "geometry" and stored.srid not in (None, column.srid):
            retype = "ALTER {0} TYPE geometry({1}, {2}) USING ST_Transform({0}, {2})"
            kind = SQL(stored.modifiers[0])
            changes.append(fragment(retype, Identifier(column.name), kind, column.srid))
    return changes
