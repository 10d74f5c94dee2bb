"""The migration's part in the statistics. A trigger on the journal tells them of each change."""

from collections.abc import Sequence

from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.locks import Locks, hold_until_commit
from dsp_pipeline.db.postgres import Connection, run, value
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.portal.tables import LEVELS

JOURNAL = Identifier("dsp_pipeline", "journal")
_COPIES = "the copies of outlines"


def are_kept(geo: Connection) -> bool:
    return bool(value(geo, SQL("SELECT EXISTS (SELECT FROM dsp_pipeline.statistics_state)")))


def ask_for_check(geo: Connection, state: str | None) -> None:
    """Has the statistics' next run compute everything again, and repair what differs."""
    if are_kept(geo):
        run(
            geo, fragment("INSERT INTO dsp_pipeline.statistics_due VALUES ('check', '', {})", state)
        )


def forget_rows(geo: Connection, table_name: str, ids: Sequence[str]) -> None:
    """Drops these rows from the statistics, and makes due what depended on them."""
    list_neighbours(geo, table_name, ids)
    forget_tiles(geo, table_name, ids)
    run(geo, statement("migration/journal/forget_surfaces", table_name=table_name, ids=list(ids)))


def list_neighbours(geo: Connection, table_name: str, ids: Sequence[str]) -> None:
    run(geo, statement("migration/journal/list_neighbours", table_name=table_name, ids=list(ids)))


def forget_tiles(geo: Connection, table_name: str, ids: Sequence[str]) -> None:
    run(geo, statement("migration/journal/forget_tiles", table_name=table_name, ids=list(ids)))


def keep_withdrawals_waiting(geo: Connection) -> None:
    """Holds withdrawals up until the transaction ends, as it might copy what they withdraw."""
    hold_until_commit(geo, _COPIES, shared=True)


def forget_properties(geo: Connection, ids: list[str]) -> None:
    """Drops these properties from the statistics.

    Call it in a withdrawal's transaction. Their neighbours are computed by the next run.
    """
    if are_kept(geo):
        hold_until_commit(geo, _COPIES)
        owned = statement("migration/journal/select_own_surfaces", ids=ids, levels=list(LEVELS))
        for name, rows in run(geo, owned).fetchall():
            forget_rows(geo, name, rows)


def forget(on_geo: Locks) -> None:
    """Drops the statistics.

    Figures that nothing keeps current would mislead, and would outlive a withdrawal.
    """
    if are_kept(on_geo.connection):
        on_geo.alter(JOURNAL, statement("migration/journal/forget_statistics"))
