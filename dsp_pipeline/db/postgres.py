"""Connections, queries and COPY streams."""

import re
import select
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo
from psycopg.errors import error_from_result
from psycopg.rows import namedtuple_row
from psycopg.sql import Composable

from dsp_pipeline.config.connections import Datasource
from dsp_pipeline.config.settings import PipelineSettings
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import ConfigError, ServiceError, shorten

Connection = psycopg.Connection[Any]

#: One row's values can cause these failures. PostGIS raises its own as internal errors.
ROW_ERRORS = (
    psycopg.DataError,
    psycopg.IntegrityError,
    psycopg.errors.InternalError_,
    psycopg.errors.RaiseException,
    psycopg.errors.ProgramLimitExceeded,
)

_READ_ONLY = b"SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY"
_BLOCK_BYTES = 1 << 18
_COPY_HEADER_BYTES = 19
#: Our own threads wait for each other's rows for a moment, whatever the settings say.
_SHORTEST_LOCK_WAIT_SECONDS = 2
#: This holds the connections of this process, so that `waits.py` can ask why one is stuck.
OPEN_CONNECTIONS: "WeakKeyDictionary[Connection, Server]" = WeakKeyDictionary()


class Server:
    """One database, known by the key of its datasource."""

    def __init__(self, key: str, datasource: Datasource | None, limits: PipelineSettings) -> None:
        if datasource is None:
            raise ConfigError(f"{key}.url: is required. Add it, with username and password.")
        self.key, self._timeout = key, limits.network_timeout_seconds
        self._lock_wait_seconds = max(limits.lock_wait_seconds, _SHORTEST_LOCK_WAIT_SECONDS)
        self._parameters = datasource.parameters()
        self._schemas = self._parameters.pop("search_path", None)
        self._probe_seconds = max(1, self._timeout // 4)

    @property
    def conninfo(self) -> str:
        defaults: dict[str, str | int] = {
            "application_name": "dsp-pipeline",
            "client_encoding": "UTF8",
            "connect_timeout": min(15, self._timeout),
            # A firewall that drops a connection says nothing; only probes find out.
            "keepalives_idle": self._probe_seconds,
            "keepalives_interval": self._probe_seconds,
            "keepalives_count": 3,
            "tcp_user_timeout": self._timeout * 1000,
        }
        return make_conninfo("", **(defaults | self._parameters))

    def session_settings(self, *, local: bool = False) -> Composable:
        return statement(
            "db/set_session",
            local=local,
            schemas=self._schemas,
            probe_seconds=str(self._probe_seconds),
            lock_wait_seconds=self._lock_wait_seconds,
        )

    def connect(self) -> Connection:
        """Connects without applying session settings, which a pooler would hand on to others."""
        try:
            connection = psycopg.connect(
                self.conninfo, autocommit=True, prepare_threshold=None, row_factory=namedtuple_row
            )
        except psycopg.OperationalError as error:
            cause = str(error)
            # In a mistyped URL, what follows such a sign may be a password, which servers repeat.
            for name in self._parameters.get("user", ""), self._parameters.get("dbname", ""):
                if start := re.match(r"[^;=:,&]*[;=:,&]", name):
                    cause = re.sub(re.escape(start[0]) + '[^"]*', "...", cause)
            raise ServiceError(
                f"Cannot connect to {self.key}: {first_line(cause)}. "
                "Check its url, username and password, and that the server is up."
            ) from None
        OPEN_CONNECTIONS[connection] = self
        return connection

    def session(self) -> Connection:
        connection = self.connect()
        run(connection, self.session_settings())
        return connection


class Source:
    """The organisation's database, which is only read.

    Nothing outlives a transaction here, so it may stand behind a pooler in transaction mode.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connection: Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if self._connection is None or self._connection.closed:
            self._connection = self._server.connect()
        settings = self._server.session_settings(local=True).as_bytes(self._connection)
        with self._connection.transaction():
            self._connection.execute(b"; ".join([_READ_ONLY, settings]))
            yield self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()


@contextmanager
def reading(connection: Connection) -> Iterator[Connection]:
    """Opens a read-only transaction in which each statement sees what was committed before it."""
    with connection.transaction():
        connection.execute(_READ_ONLY)
        yield connection


@contextmanager
def snapshot(connection: Connection, tables: Iterable[Composable]) -> Iterator[Connection]:
    """Opens a read-only transaction in which every statement sees the same data in these tables.

    A table that was truncated or rewritten looks empty to an older snapshot (PostgreSQL's manual,
    "MVCC caveats"). So the tables are locked first: LOCK is one of the few statements that take no
    snapshot. It also locks partitions, and the tables under a view.
    """
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        for table in tables:
            run(connection, fragment("LOCK {} IN ACCESS SHARE MODE", table))
        yield connection


def lock_tables_of(connection: Connection, query: Composable) -> None:
    """Plans the query, which locks all that it reads until the transaction ends.

    A plain SELECT takes its snapshot after its locks, but COPY and cursors take theirs before.
    Without this step they would read a table as empty after waiting for its rewrite.
    """
    run(connection, fragment("SELECT * FROM ({}\n) AS planned LIMIT 0", query))


def first_line(error: BaseException | str) -> str:
    return shorten(str(error).strip().partition("\n")[0].rstrip("."))


def run(connection: Connection, query: Composable) -> psycopg.Cursor[Any]:
    """Executes one or more statements, and returns a cursor on the result of the last."""
    cursor = connection.execute(query.as_bytes(connection))
    while cursor.nextset():
        pass
    return cursor


def one(connection: Connection, query: Composable) -> Any:
    """Returns the first row, or None."""
    return run(connection, query).fetchone()


def value(connection: Connection, query: Composable) -> Any:
    """Returns the first column of the first row, or None."""
    row = one(connection, query)
    return row[0] if row else None


def values(connection: Connection, query: Composable) -> list[Any]:
    return [row[0] for row in run(connection, query)]


def stream(connection: Connection, query: Composable) -> Generator[Any, None, None]:
    """Yields rows through a server-side cursor, in flat memory. It needs an open transaction."""
    lock_tables_of(connection, query)
    with connection.cursor("rows") as cursor:
        cursor.itersize = 5000
        yield from cursor.execute(query.as_bytes(connection))


def stream_ids(connection: Connection, query: Composable) -> Generator[str, None, None]:
    """Yields the first column, in a transaction of its own that ends with the last row."""
    with connection.transaction():
        yield from (row[0] for row in stream(connection, query))


def copy_out(connection: Connection, copy: Composable) -> Generator[list[memoryview], None, None]:
    """Yields the output of `COPY ... TO STDOUT`, one item per row, in batches of bounded size.

    This goes to libpq directly: psycopg's own COPY reader enters its event loop for each row.
    """
    libpq = connection.pgconn
    libpq.send_query(copy.as_bytes(connection))
    try:
        while libpq.flush():
            select.select([], [libpq.socket], [])
        if _next_result(connection) == pq.ExecStatus.COPY_OUT:
            batch: list[memoryview] = []
            size, is_long = 0, False
            while (received := libpq.get_copy_data(1))[0] >= 0:
                if not received[0]:
                    if is_long and not select.select([libpq.socket], [], [], 0)[0]:
                        # The server sends 8 kB at a time, and would pay to wake us for each.
                        time.sleep(0.001)
                    _receive(libpq)
                    continue
                batch.append(received[1])
                size += received[0]
                if size >= _BLOCK_BYTES:
                    yield batch
                    batch = []
                    size = 0
                    is_long = True
            while _next_result(connection) is not None:
                pass
            yield batch
    finally:
        if libpq.transaction_status == pq.TransactionStatus.ACTIVE:
            # The reader gave up. The connection is usable again once the COPY has ended.
            connection.cancel_safe()
            while libpq.get_copy_data(0)[0] >= 0:
                pass
            while libpq.get_result():
                pass


def _receive(libpq: pq.abc.PGconn) -> None:
    select.select([libpq.socket], [], [])
    libpq.consume_input()


def _next_result(connection: Connection) -> int | None:
    libpq = connection.pgconn
    while libpq.is_busy():
        _receive(libpq)
    result = libpq.get_result()
    if result and result.status == pq.ExecStatus.FATAL_ERROR:
        while libpq.get_result():
            pass
        raise error_from_result(result)
    return result.status if result else None


def binary_rows(connection: Connection, query: Composable) -> Generator[bytes, None, None]:
    """Yields a query's result as blocks for `copy_in`."""
    copy = fragment("COPY ({}\n) TO STDOUT (FORMAT binary)", query)
    with connection.transaction(), connection.cursor("rewritten") as rewritten:
        lock_tables_of(connection, query)
        # No plan shows what a function reads. A cursor takes its snapshot now, and looks later.
        rewritten.execute(statement("db/select_rewritten").as_bytes(connection))
        with closing(copy_out(connection, copy)) as batches:
            yield from map(b"".join, batches)
        if table := rewritten.fetchone():
            raise psycopg.errors.SerializationFailure(f"{table[0]} was rewritten while being read")


def texts(connection: Connection, query: Composable) -> Generator[list[memoryview], None, None]:
    """Yields batches of the query's one column, which must be a text that is never NULL.

    It uses binary COPY, which does not scan the texts for quoting.
    """
    copy = fragment("COPY ({}\n) TO STDOUT (FORMAT binary)", query)
    start = _COPY_HEADER_BYTES
    with closing(copy_out(connection, copy)) as batches:
        for rows in filter(None, batches):
            rows[0], start = rows[0][start:], 0
            # A row begins with its count of fields and the field's length. The trailer is shorter.
            yield [row[6:] for row in rows if len(row) >= 6]


def copy_in(connection: Connection, into: Composable, blocks: Iterable[bytes]) -> int:
    """Writes blocks of binary COPY into a table, and returns the number of rows."""
    command = fragment("COPY {} FROM STDIN (FORMAT binary)", into).as_bytes(connection)
    with connection.cursor() as cursor:
        with cursor.copy(command) as copy:
            for block in blocks:
                copy.write(block)
                # libpq would otherwise buffer all that a slow destination has not taken.
                while connection.pgconn.flush():
                    select.select([], [connection.pgconn.socket], [], 1)
                    connection.pgconn.consume_input()
        return cursor.rowcount


def pipe(origin: Connection, query: Composable, destination: Connection, into: Composable) -> int:
    """Streams a query's rows into a table of another database as binary COPY; counts them."""
    with closing(binary_rows(origin, query)) as blocks:
        return copy_in(destination, into, blocks)
