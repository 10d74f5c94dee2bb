"""The old versions of rows, which `change_rows` keeps. The package `history` reads them."""

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import table_columns
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, listed, statement
from dsp_pipeline.portal.tables import ON_BOTH_TARGETS, dsp_table, link_of


def attributes(geo: Connection, table_name: str) -> Composable:
    """Returns SQL for all but the outline of the stored row `t`, as a version holds them."""
    names = [name for name in table_columns(geo, dsp_table(table_name)) if name != "geom"]
    texts = listed(fragment("{}::text", Identifier("t", name)) for name in names)
    return fragment("jsonb_object({}::text[], ARRAY[{}])", names, texts)


def note_empty_table(geo: Connection, table_name: str) -> None:
    """Restarts a table's history.

    Call it before rows are copied into the table, and `start_history` once they all are.
    """
    run(geo, statement("migration/journal/restart_history", table_name=table_name))


def start_history(geo: Connection, table_name: str) -> None:
    start = "UPDATE dsp_pipeline.history_start SET since = now() WHERE since IS NULL AND {}"
    run(geo, fragment(start, _of(table_name)))


def has_history(geo: Connection, table_name: str) -> bool:
    query = "SELECT since IS NOT NULL FROM dsp_pipeline.history_start WHERE {}"
    return bool(value(geo, fragment(query, _of(table_name))))


def note_inserts(geo: Connection, table_name: str) -> None:
    filled = "UPDATE dsp_pipeline.history_start SET is_empty = false WHERE is_empty AND {}"
    run(geo, fragment(filled, _of(table_name)))


def note_deletes(geo: Connection, table_name: str) -> None:
    parts = {"table": dsp_table(table_name), "table_name": table_name}
    run(geo, statement("migration/journal/note_emptied", **parts))


def _of(table_name: str) -> Composable:
    return fragment("table_name = {}", table_name)


def erase_properties(geo: Connection, ids: list[str]) -> None:
    fixed = list(ON_BOTH_TARGETS)
    run(geo, statement("migration/journal/erase_properties", ids=ids, fixed_tables=fixed))


def keep_column(geo: Connection, table_name: str, column: str) -> None:
    """Keeps a column's values as versions. Call it before the column is dropped."""
    link = link_of(table_name)
    query = statement(
        "migration/journal/keep_column_values",
        table=dsp_table(table_name),
        table_name=table_name,
        column=Identifier("t", column),
        name=column,
        parent=Identifier("t", link.column) if link else None,
        attributes=attributes(geo, table_name),
    )
    run(geo, query)


def _with_column(table_name: str, column: str) -> Composable:
    parts = {"table_name": table_name, "column": column}
    return statement("migration/journal/select_versions_with_column", **parts)


def have_column(geo: Connection, table_name: str, column: str) -> bool:
    return bool(value(geo, fragment("SELECT EXISTS ({})", _with_column(table_name, column))))


def erase_column(geo: Connection, table_name: str, column: str) -> None:
    query = "UPDATE dsp_pipeline.version SET attributes = attributes - {}::text WHERE seq IN ({})"
    run(geo, fragment(query, column, _with_column(table_name, column)))
