"""Keeps what is withdrawn out of the tables that are read from the source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.sql import TRUE, fragment
from dsp_pipeline.errors import ConfigError
from dsp_pipeline.migration.tables.table import Table
from dsp_pipeline.portal.tables import PROPERTIES
from dsp_pipeline.portal.withdrawals import COLUMN, PROPERTY, Decision, names_out


def leave_out(tables: Mapping[str, Table], decided: Sequence[Decision]) -> dict[str, Table]:
    """Gives the tables as if the source had no withdrawn rows, which then never leave it."""
    copied = {f"{table.name}.{column}" for table in tables.values() for column in table.columns}
    if named := sorted(copied.intersection(names_out(decided, COLUMN))):
        raise ConfigError(
            f"The settings copy {named[0]}, which is withdrawn. Take it out of them, or run "
            f"`dsp withdraw --undo --column {named[0]}`."
        )
    ids = names_out(decided, PROPERTY)
    return {name: _without(table, ids) for name, table in tables.items()}


def _without(table: Table, ids: list[str]) -> Table:
    link = table.link_field and table.link_field.source
    column = table.origin.key if table.name == PROPERTIES else link
    condition: Composable = TRUE
    if ids and column and not table.is_territory:
        others = "coalesce({}::text, '') <> ALL ({}::text[])"
        condition = fragment(others, Identifier(column.name), ids)
    return replace(table, origin=replace(table.origin, not_withdrawn=condition))
