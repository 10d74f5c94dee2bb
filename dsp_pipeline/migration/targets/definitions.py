"""The targets' tables, as the portal's own init SQL and the Java jobs make them."""

from typing import Any

import sqlalchemy as sa
from geoalchemy2 import Geometry

from dsp_pipeline.db.alchemy import Declared
from dsp_pipeline.db.introspection import Column
from dsp_pipeline.migration.tables import contract
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, link_of, qualified_name

_FLAG = "requires_s3_file_regeneration"
_INSTANT = sa.DateTime(timezone=True)


def _declared(column: Column) -> sa.Column[Any]:
    return sa.Column(
        column.name,
        Declared(column.type),
        primary_key=column.name == "id",
        nullable=not column.required and column.name != "id",
        server_default=sa.func.now() if column.has_default else None,
    )


def _metadata() -> sa.MetaData:
    """Returns metadata that holds the parent tables, so that foreign keys can name them."""
    metadata = sa.MetaData(schema="dsp")
    for name in *LEVELS, PROPERTIES:
        sa.Table(name, metadata, sa.Column("id", sa.String))
    return metadata


def territory(name: str, on_dsp_db: bool) -> sa.Table:
    link = link_of(name)
    metadata = _metadata()
    metadata.remove(metadata.tables[f"dsp.{name}"])
    shapes = (
        {"boundary_box": "POLYGON", "centroid_coordinates": "POINT"}
        if on_dsp_db
        else {"geom": "MULTIPOLYGON"}
    )
    *attributes, created, updated = map(_declared, contract.territory_columns(name).values())
    # The portal's index `_updated_at` really covers created_at.
    dated = "created_at" if on_dsp_db and not link else "updated_at"
    table = sa.Table(
        name,
        metadata,
        *attributes,
        *(sa.Column(shape, Geometry(kind, spatial_index=False)) for shape, kind in shapes.items()),
        created,
        updated,
        sa.Index(f"idx_{name}_{dated}", "created_at"),
        *(sa.Index(f"idx_{name}_{shape}", shape, postgresql_using="gist") for shape in shapes),
    )
    if link:
        table.append_constraint(sa.ForeignKeyConstraint(["parent_id"], [f"{link.parent}.id"]))
        sa.Index(f"idx_{name}_parent_id", table.c.parent_id)
    if link and on_dsp_db:
        table.append_column(sa.Column(_FLAG, sa.Boolean, nullable=False, server_default=sa.false()))
        table.append_column(sa.Column("last_generated_s3_file_at", _INSTANT))
        sa.Index(f"idx_{name}_{_FLAG}", table.c.id, postgresql_where=table.c[_FLAG])
    return table


def features(name: str, columns: list[Column], fillfactor: int) -> sa.Table:
    """Defines the properties' or a layer's table.

    Its indexes depend on the source's, and are made apart.
    """
    # Coordinates do not compress, so an outline stays in its row while that fits a page.
    storage = {"fillfactor": fillfactor, "toast_tuple_target": 8160}
    schema, _, table = qualified_name(name).partition(".")
    metadata = sa.MetaData(schema=schema)
    return sa.Table(table, metadata, *map(_declared, columns), postgresql_with=storage)


KPI_MEASURE = sa.Table(
    "kpi_measure",
    _metadata(),
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column(
        "area_of_interest_id", sa.String(255), sa.ForeignKey(f"{PROPERTIES}.id"), nullable=False
    ),
    sa.Column("value", sa.Numeric(18, 3), nullable=False),
    sa.Column("kpi_name", sa.String(255), nullable=False),
    sa.UniqueConstraint("area_of_interest_id", "kpi_name", name="uq_kpi_measure_aoi_name"),
    sa.Index("idx_kpi_measure_aoi_id", "area_of_interest_id"),
    sa.Index("idx_kpi_measure_name", "kpi_name"),
)
WATERMARKS = sa.Table(
    "batch_job_execution_sync_state",
    sa.MetaData(schema="data_migration"),
    sa.Column("sync_key", sa.String(200), primary_key=True),
    sa.Column("source_table", sa.String(300), nullable=False),
    sa.Column("watermark_last_event_at", _INSTANT),
    sa.Column("last_success_at", _INSTANT),
    sa.Column("last_job_execution_id", sa.BigInteger),
    sa.Column("last_orphan_check_at", _INSTANT),
    sa.Column("updated_at", _INSTANT, nullable=False, server_default=sa.func.now()),
)
