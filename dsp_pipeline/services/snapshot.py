"""One moment of a database, readable both as rows and as Arrow batches."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

import psycopg
from psycopg.sql import Composable

from dsp_pipeline.services.postgres import Connection, Server, run, snapshot, value
from dsp_pipeline.services.sql import fragment

_BATCH_BYTES = 2 << 20
# Someone's ALTER TABLE may be waiting for the first connection, which waits for the one that joins.
_PATIENCE = fragment("SET LOCAL lock_timeout = '60s'")


class Snapshot:
    def __init__(self, connection: Connection, server: Server, stack: ExitStack) -> None:
        self.connection = connection
        self._server, self._stack = server, stack
        self._name = value(connection, fragment("SELECT pg_export_snapshot()"))

    @contextmanager
    def joined(self) -> Iterator["Snapshot"]:
        """The same moment on connections of its own, for another thread."""
        with open_snapshot(self._server, self._name) as other:
            yield other

    @cached_property
    def _arrow_connection(self) -> Any:
        """The Arrow driver has a connection of its own, which joins this snapshot."""
        # Not its DB-API layer, which loads 30 MB more of Arrow and prepares each query first.
        import adbc_driver_postgresql
        from adbc_driver_manager import AdbcConnection, AdbcStatement

        database = self._stack.enter_context(adbc_driver_postgresql.connect(self._server.conninfo))
        connection = self._stack.enter_context(AdbcConnection(database))
        with AdbcStatement(connection) as statement:
            for command in (
                self._server.session_settings(),
                fragment("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"),
                fragment("SET TRANSACTION SNAPSHOT {}", self._name),
                _PATIENCE,
            ):
                statement.set_sql_query(command.as_string(self.connection))
                statement.execute_update()
        return connection

    def arrow(self, query: Composable) -> Iterator[Any]:
        import adbc_driver_manager
        import pyarrow

        finished = False
        try:
            with adbc_driver_manager.AdbcStatement(self._arrow_connection) as statement:
                hint = {"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}
                statement.set_options(**hint)
                statement.set_sql_query(query.as_string(self.connection))
                with pyarrow.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                    yield from reader
            finished = True
        except (adbc_driver_manager.Error, pyarrow.ArrowException, OSError) as error:
            raise psycopg.DatabaseError(str(error)) from None
        finally:
            if not finished:
                # Its transaction has failed or its COPY is half read; the next file gets another.
                self.__dict__.pop("_arrow_connection", None)


@contextmanager
def open_snapshot(server: Server, name: str | None = None) -> Iterator[Snapshot]:
    with closing(server.session()) as connection, snapshot(connection), ExitStack() as stack:
        if name:
            run(connection, fragment("SET TRANSACTION SNAPSHOT {}", name))
            run(connection, _PATIENCE)
        yield Snapshot(connection, server, stack)
