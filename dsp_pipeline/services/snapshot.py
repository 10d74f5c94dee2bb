"""One moment of geo-target, readable both as rows and as Arrow batches."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

import psycopg
from psycopg.sql import Composable

from dsp_pipeline.services.postgres import Connection, Databases, snapshot, value
from dsp_pipeline.services.sql import fragment

_BATCH_BYTES = 2 << 20


class Snapshot:
    def __init__(self, connection: Connection, databases: Databases, stack: ExitStack) -> None:
        self.connection = connection
        self._databases, self._stack = databases, stack
        self._name = value(connection, fragment("SELECT pg_export_snapshot()"))

    @cached_property
    def _arrow_connection(self) -> Any:
        """The Arrow driver has a connection of its own, which joins this snapshot."""
        import adbc_driver_postgresql.dbapi

        conninfo = self._databases.conninfo("geo-target")
        connection = adbc_driver_postgresql.dbapi.connect(conninfo, autocommit=True)
        self._stack.callback(connection.close)
        with connection.cursor() as cursor:
            for command in (
                self._databases.session_settings("geo-target"),
                fragment("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"),
                fragment("SET TRANSACTION SNAPSHOT {}", self._name),
            ):
                cursor.adbc_statement.set_sql_query(command.as_string(self.connection))
                cursor.adbc_statement.execute_update()
        return connection

    def arrow(self, query: Composable) -> Iterator[Any]:
        import adbc_driver_manager
        import pyarrow

        finished = False
        try:
            with self._arrow_connection.cursor() as cursor:
                hint = {"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}
                cursor.adbc_statement.set_options(**hint)
                cursor.execute(query.as_string(self.connection))
                yield from cursor.fetch_record_batch()
            finished = True
        except (adbc_driver_manager.Error, pyarrow.ArrowException, OSError) as error:
            raise psycopg.DatabaseError(str(error)) from None
        finally:
            if not finished:
                # Its transaction has failed or its COPY is half read; the next file gets another.
                self.__dict__.pop("_arrow_connection", None)


@contextmanager
def open_snapshot(databases: Databases) -> Iterator[Snapshot]:
    with closing(databases.geo()) as connection, snapshot(connection), ExitStack() as stack:
        yield Snapshot(connection, databases, stack)
