"""Columns that the targets have but the settings do not fill.

One that the pipeline once copied is dropped. Any other is the operator's own, and is left alone.
"""

from psycopg.sql import Identifier

from dsp_pipeline.db.introspection import table_columns
from dsp_pipeline.db.locks import Locks
from dsp_pipeline.db.postgres import Connection, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.journal import column_history, versions
from dsp_pipeline.migration.tables import contract
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal import takedowns
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS

_ON_DSP_DB = (
    *("area", "boundary_box", "centroid_coordinates"),
    *("requires_s3_file_regeneration", "last_generated_s3_file_at"),
)


def _on(target: Connection, table: Table, is_dsp_db: bool, with_defaults: bool) -> list[str]:
    if is_dsp_db and table.name not in ON_BOTH_TARGETS:
        return []
    needed = {*table.columns, "updated_at"}
    needed.update(_ON_DSP_DB if is_dsp_db else ["geom"])
    if table.is_territory:
        needed.update(contract.territory_columns(table.name))
    columns = table_columns(target, table.target).values()
    return [
        c.name for c in columns if c.name not in needed and (with_defaults or not c.has_default)
    ]


def find(
    geo: Connection, dsp: Connection, table: Table, with_defaults: bool = False
) -> dict[str, list[str]]:
    """Gives for each column the targets that have it."""
    sides = {
        "geo-target": _on(geo, table, False, with_defaults),
        "dsp-db": _on(dsp, table, True, with_defaults),
    }
    names = dict.fromkeys(name for found in sides.values() for name in found)
    return {name: [side for side in sides if name in sides[side]] for name in names}


def require_unused(geo: Connection, dsp: Connection, table: Table, column: str) -> None:
    for side, target in ("geo-target", geo), ("dsp-db", dsp):
        if column in table_columns(target, table.target):
            parts = {"table": table.target.as_string(), "column": column}
            if users := values(target, statement("migration/targets/select_dependents", **parts)):
                raise ConfigError(
                    f"{table.name}.{column} is to be dropped, but is used on {side} by "
                    f"{', '.join(users)}. Change or drop that first."
                )


def former(geo: Connection, table: Table) -> list[str]:
    """Gives the columns that were once copied and are no longer, unless they have been dropped."""
    return sorted(column_history.undropped(geo, table.name).difference(table.columns))


def drop_former(on_geo: Locks, on_dsp: Locks, table: Table) -> None:
    """Takes off the portal what the settings no longer copy. The values stay in the history."""
    geo, dsp = on_geo.connection, on_dsp.connection
    for column in former(geo, table):
        require_unused(geo, dsp, table, column)
        if column in _on(geo, table, is_dsp_db=False, with_defaults=True):
            on_geo.progress.info(f"The settings no longer copy {table.name}.{column}; dropping it.")
            versions.keep_column(geo, table.name, column)
        drop(on_geo, on_dsp, table, column)


def drop(on_geo: Locks, on_dsp: Locks, table: Table, column: str) -> None:
    ddl = fragment("ALTER TABLE {} DROP COLUMN {}", table.target, Identifier(column))
    for locks in on_dsp, on_geo:
        if column in _on(locks.connection, table, locks is on_dsp, with_defaults=True):
            locks.alter(table.target, ddl)
    takedowns.request_everywhere(on_dsp.connection)
    column_history.mark_dropped(on_geo.connection, table.name, column)
