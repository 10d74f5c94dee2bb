"""The one way to change a row on geo-target. Loads, repairs, moves and deletes all come here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import has_rows
from dsp_pipeline.db.postgres import Connection, one
from dsp_pipeline.db.sql import column_list, fragment, listed, statement
from dsp_pipeline.migration.journal import versions
from dsp_pipeline.migration.journal.entries import readers_of
from dsp_pipeline.portal.tables import PROPERTIES, dsp_table, link_of

# Values are compared as text, as the files show them: 1.0 is not 1.00, and json has no equality.
_DIFFERS = "CASE WHEN s.{0}::{1} IS DISTINCT FROM t.{0}::{1} THEN {2} END"


@dataclass(frozen=True)
class Changed:
    inserted: int
    updated: int
    #: These level 3 territories have a new outline.
    new_borders: list[str] | None
    oldest_date: datetime | None


def differences(columns: Sequence[str]) -> Composable:
    """Returns SQL that gives each column's name if it differs between the rows `s` and `t`."""
    return listed(
        fragment(_DIFFERS, Identifier(name), SQL("bytea" if name == "geom" else "text"), name)
        for name in columns
    )


def change_rows(
    geo: Connection,
    table_name: str,
    rows: Identifier,
    columns: Sequence[str],
    *,
    deleting: bool = False,
    first_load: bool = False,
    dated_after: datetime | None = None,
) -> Changed:
    """Writes those of `rows` that differ from the table's, and journals each with its old version.

    `rows` is a temporary table with `columns`, of which `id` is one. Rows to delete also have
    `last_parent`, which serves where geo-target has already lost the row. With `dated_after`, a
    later `dsp_pipeline_date` is journalled as the time of the change at the source.
    """
    link = link_of(table_name)
    null = SQL("NULL")
    parent = Identifier("t", link.column) if link else SQL("NULL::text")
    new_parent = Identifier("s", link.column) if link and link.column in columns else parent
    outline = Identifier("s" if "geom" in columns else "t", "geom")
    dated_at = "CASE WHEN s.dsp_pipeline_date > {} THEN least(s.dsp_pipeline_date, now()) END"
    query = statement(
        "migration/journal/change_rows",
        table=dsp_table(table_name),
        table_name=table_name,
        rows=rows,
        columns=column_list(columns),
        new_columns=column_list(columns, "s"),
        differences=differences(columns),
        parent_before=fragment("coalesce({}, s.last_parent)", parent) if deleting else parent,
        parent_after=null if deleting else new_parent,
        outline_after=null if deleting else outline,
        deleting=deleting,
        first_load=first_load,
        measured=table_name == PROPERTIES,
        readers=readers_of(table_name),
        attributes=SQL("NULL::jsonb") if first_load else versions.attributes(geo, table_name),
        dated_at=fragment(dated_at, dated_after) if dated_after else SQL("NULL::timestamptz"),
    )
    had_rows = deleting and has_rows(geo, dsp_table(table_name))
    changed = Changed(*one(geo, query))
    if changed.inserted:
        versions.note_inserts(geo, table_name)
    if had_rows:
        versions.note_deletes(geo, table_name)
    return changed
