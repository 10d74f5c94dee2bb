"""The temporary table `planned`, which stands in for the writes of a run."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg.sql import SQL, Composable, Identifier

from dsp_pipeline.db.introspection import table_exists
from dsp_pipeline.db.postgres import Connection, run
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.portal.tables import LEVELS, dsp_table, link_of


@contextmanager
def noting(geo: Connection) -> Iterator[None]:
    """Opens a transaction that may write temporary tables, on an otherwise read-only connection."""
    with geo.transaction():
        geo.execute("SET TRANSACTION READ WRITE")
        yield


def begin(geo: Connection) -> None:
    with noting(geo):
        run(geo, statement("dry_run/create_planned"))


def ids_of(table_name: str, kind: str) -> Composable:
    return fragment("SELECT id FROM planned WHERE table_name = {} AND kind = {}", table_name, kind)


def versions(geo: Connection, table_name: str) -> Composable:
    """Returns a query for each row's parent before and after the run. The table need not exist."""
    stored: Composable = SQL("SELECT '', '', '' WHERE false")
    if table_exists(geo, dsp_table(table_name)):
        link = link_of(table_name)
        parent = Identifier(link.column) if link else None
        name = Identifier("name") if table_name in LEVELS else None
        query = "SELECT id::text, {}::text, {}::text FROM {}"
        stored = fragment(query, parent, name, dsp_table(table_name))
    return statement("dry_run/select_versions", table_name=table_name, stored=stored)
