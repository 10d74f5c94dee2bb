"""Makes geo-target follow the decisions to withdraw, and to undo. The journal does the rest."""

from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.migration.journal import statistics_due, versions
from dsp_pipeline.migration.journal.changes import change_rows
from dsp_pipeline.migration.load.copier import Copier
from dsp_pipeline.migration.load.staging import ids_where
from dsp_pipeline.migration.reconcile import compare
from dsp_pipeline.migration.source import checkpoints, source_rows
from dsp_pipeline.migration.targets import leftover_columns
from dsp_pipeline.migration.targets.cycle import Cycle
from dsp_pipeline.portal import takedowns, withdrawals
from dsp_pipeline.portal.tables import LEVELS, PROPERTIES, dsp_table
from dsp_pipeline.portal.territories import read_own_filters
from dsp_pipeline.portal.withdrawals import COLUMN, PROPERTY


def delete_withdrawn(geo: Connection, dsp: Connection) -> None:
    """Deletes the withdrawn properties, and asks for their files to be taken down.

    This is the urgent part, which needs no source.
    """
    if ids := withdrawals.names_out(withdrawals.unapplied(geo), PROPERTY):
        _delete(geo, dsp, ids)
        if read_own_filters(dsp):
            # The journal does not know in which files a theme with its own filter has put a row.
            takedowns.request_everywhere(dsp)
        else:
            former = run(geo, statement("migration/reconcile/select_former_territories", ids=ids))
            takedowns.request(dsp, former, ids)


def apply_decisions(cycle: Cycle) -> None:
    """Drops withdrawn columns, and copies again the properties whose withdrawal was undone.

    Call it after `delete_withdrawn`. Without the source, this is left to the next migration.
    """
    due = withdrawals.unapplied(cycle.geo)
    if not (due and cycle.tables):
        return
    back = [d.name for d in due if d.kind == PROPERTY and not d.is_out]
    on_geo = cycle.databases.locks(cycle.geo)
    on_dsp = cycle.databases.locks(cycle.dsp)
    for table in cycle.tables.values():
        for name in withdrawals.names_out(due, COLUMN):
            if name.startswith(f"{table.name}."):
                leftover_columns.drop(on_geo, on_dsp, table, name.partition(".")[2])
                versions.erase_column(cycle.geo, table.name, name.partition(".")[2])
        link = table.link_field and table.link_field.source
        column = table.origin.key if table.name == PROPERTIES else link
        if column and not table.is_territory:
            copier = Copier(cycle, table)
            copier.copy_many(ids_where(cycle.source, table, source_rows.key_among(column, back)))
            # This takes the rejects of a withdrawn property off the list.
            copier.retry_rejects()
    for name in cycle.stored_tables():
        if back and name not in (*cycle.tables, *LEVELS):
            # Its job is off. Once it is on again, no date would show these rows.
            checkpoints.distrust(cycle.dsp, name)
    withdrawals.mark_applied(cycle.geo)


def stored_ids(target: Connection, ids: list[str]) -> list[str]:
    """Gives those of these properties that a target has."""
    if not table_exists(target, dsp_table(PROPERTIES)):
        return []
    query = "SELECT id FROM dsp.area_of_interest WHERE id = ANY ({}::text[])"
    return values(target, fragment(query, ids))


def _delete(geo: Connection, dsp: Connection, ids: list[str]) -> None:
    def delete(name: str, rows: Composable) -> None:
        run(geo, statement("migration/reconcile/begin_withdrawing", table_name=name, rows=rows))
        change_rows(geo, name, Identifier("deleted"), ["id"], deleting=True)

    stored = sorted({*stored_ids(geo, ids), *stored_ids(dsp, ids)})
    features = "SELECT id, NULL::text FROM {} WHERE area_of_interest_id = ANY ({}::text[])"
    with geo.transaction():
        for name in values(geo, statement("migration/reconcile/select_feature_tables")):
            delete(name, fragment(features, dsp_table(name), ids))
        if stored:
            parents = list(map(compare.parents(dsp, PROPERTIES, stored).get, stored))
            pairs = "SELECT * FROM unnest({}::text[], {}::text[]) AS pair (id, parent)"
            delete(PROPERTIES, fragment(pairs, stored, parents))
        versions.erase_properties(geo, ids)
        statistics_due.forget_properties(geo, ids)
