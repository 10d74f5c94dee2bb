"""SQLAlchemy, for what is not on the path of the rows: DDL and reflection."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy as sa
from psycopg.sql import SQL
from sqlalchemy.dialects.postgresql.base import PGDialect
from sqlalchemy.schema import CreateIndex, CreateTable

from dsp_pipeline.db.postgres import Connection, Server, run

# With another style of parameters, a `%` in a name would be doubled.
_DIALECT = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]


@contextmanager
def transaction(server: Server) -> Iterator[sa.Connection]:
    """Opens a transaction on a new connection. It raises psycopg's errors, not SQLAlchemy's."""
    engine = sa.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(server.conninfo, prepare_threshold=None),
        poolclass=sa.NullPool,
    )
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql(
                server.session_settings(local=True).as_string().replace("%", "%%")
            )
            yield connection
    except sa.exc.DBAPIError as error:
        raise (error.orig or error) from None


def create_table(connection: Connection, table: sa.Table) -> None:
    indexes = sorted(table.indexes, key=lambda index: str(index.name))
    with connection.transaction():
        run(connection, SQL(str(CreateTable(table).compile(dialect=_DIALECT))))
        for index in indexes:
            run(connection, SQL(str(CreateIndex(index).compile(dialect=_DIALECT))))


class Declared(sa.types.UserDefinedType[object]):
    """A type exactly as PostgreSQL spells it."""

    cache_ok = True

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def get_col_spec(self, **_: object) -> str:
        return self.spelling
