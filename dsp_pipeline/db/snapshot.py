"""One moment of a database, readable both as rows and as Arrow batches."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.sql import Composable

from dsp_pipeline.db.postgres import Connection, Server, run, snapshot, value
from dsp_pipeline.db.sql import fragment

_BATCH_BYTES = 2 << 20
# If an ALTER TABLE waits for the first connection, one that joins it queues behind that ALTER for
# good. PostgreSQL cannot see this deadlock, as it runs through this process.
_JOINING_TIMEOUT = fragment("SET LOCAL lock_timeout = '5s'")


class Snapshot:
    def __init__(self, connection: Connection, server: Server, stack: ExitStack) -> None:
        self.connection = connection
        self._server = server
        self._arrow_resources = stack.enter_context(ExitStack())
        self._reading = stack.enter_context(ExitStack())
        self._name = value(connection, fragment("SELECT pg_export_snapshot()"))
        run(connection, fragment("SAVEPOINT opened"))

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """Leaves the snapshot usable after a query in the block has failed."""
        try:
            yield
        finally:
            if self.connection.info.transaction_status == TransactionStatus.INERROR:
                run(self.connection, fragment("ROLLBACK TO SAVEPOINT opened"))

    @contextmanager
    def joined(self) -> Iterator["Snapshot"]:
        """Opens the same snapshot on connections of its own, for another thread."""
        with (
            closing(self._server.session()) as connection,
            snapshot(connection, tables=()),
            ExitStack() as stack,
        ):
            run(connection, fragment("SET TRANSACTION SNAPSHOT {}", self._name))
            run(connection, _JOINING_TIMEOUT)
            yield Snapshot(connection, self._server, stack)

    @cached_property
    def _arrow_connection(self) -> Any:
        return self._connect_for_arrow(self._arrow_resources)

    def _connect_for_arrow(self, stack: ExitStack) -> Any:
        """Opens the Arrow driver's own connection, and joins it to this snapshot."""
        # Not its DB-API layer, which loads 30 MB more of Arrow and prepares each query first.
        import adbc_driver_postgresql
        from adbc_driver_manager import AdbcConnection, AdbcStatement

        database = stack.enter_context(adbc_driver_postgresql.connect(self._server.conninfo))
        connection = stack.enter_context(AdbcConnection(database))
        with AdbcStatement(connection) as statement:
            for command in (
                self._server.session_settings(),
                fragment("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"),
                fragment("SET TRANSACTION SNAPSHOT {}", self._name),
                _JOINING_TIMEOUT,
            ):
                statement.set_sql_query(command.as_string(self.connection))
                statement.execute_update()
        return connection

    def arrow(self, query: Composable) -> Iterator[Any]:
        """Returns a query's Arrow batches.

        A query that its reader gives up is closed before the next one, or at the end.
        """
        self._reading.close()
        return self._reading.enter_context(closing(self._batches(query)))

    def stream(self, query: Composable) -> Generator[Any, None, None]:
        """Yields a query's Arrow batches from a connection of its own, so it may be read slowly."""
        with _as_psycopg_errors(), ExitStack() as stack:
            yield from _read(self._connect_for_arrow(stack), query.as_string(self.connection))

    def _batches(self, query: Composable) -> Generator[Any, None, None]:
        try:
            with _as_psycopg_errors():
                yield from _read(self._arrow_connection, query.as_string(self.connection))
        except BaseException:
            # Its transaction has failed or its COPY is half read; the next file gets another.
            self.__dict__.pop("_arrow_connection", None)
            self._arrow_resources.close()
            raise


def _read(connection: Any, query: str) -> Iterator[Any]:
    import adbc_driver_manager
    import pyarrow

    with adbc_driver_manager.AdbcStatement(connection) as statement:
        statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
        statement.set_sql_query(query)
        with pyarrow.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
            yield from reader


@contextmanager
def _as_psycopg_errors() -> Iterator[None]:
    import adbc_driver_manager
    import pyarrow

    try:
        yield
    except (adbc_driver_manager.Error, pyarrow.ArrowException, OSError) as error:
        if getattr(error, "sqlstate", None) == psycopg.errors.LockNotAvailable.sqlstate:
            raise psycopg.errors.LockNotAvailable(str(error)) from None
        raise psycopg.DatabaseError(str(error)) from None


@contextmanager
def open_snapshot(server: Server, tables: Iterable[Composable]) -> Iterator[Snapshot]:
    with (
        closing(server.session()) as connection,
        snapshot(connection, tables),
        ExitStack() as stack,
    ):
        yield Snapshot(connection, server, stack)
