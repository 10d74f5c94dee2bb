"""Connections, COPY streams and advisory locks."""

import select
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo
from psycopg.errors import error_from_result
from psycopg.rows import namedtuple_row
from psycopg.sql import Composable

from dsp_pipeline.config.connections import Datasource
from dsp_pipeline.config.settings import Settings
from dsp_pipeline.errors import ConfigError, GuardError, ServiceError
from dsp_pipeline.services.sql import fragment, statement

Connection = psycopg.Connection[Any]

#: Failures that one row's values can cause. PostGIS raises its own as internal errors.
ROW_ERRORS = (
    psycopg.DataError,
    psycopg.IntegrityError,
    psycopg.errors.InternalError_,
    psycopg.errors.RaiseException,
    psycopg.errors.ProgramLimitExceeded,
)

_BLOCK_BYTES = 1 << 18
_COPY_HEADER_BYTES = 19


class Server:
    """One database, known by the key of its datasource."""

    def __init__(self, key: str, datasource: Datasource | None, timeout_seconds: int) -> None:
        if datasource is None:
            raise ConfigError(f"{key}.url: is required. Add it, with username and password.")
        self._key, self._timeout = key, timeout_seconds
        self._parameters = datasource.parameters()
        self._schemas = self._parameters.pop("search_path", None)
        self._probe_seconds = max(1, timeout_seconds // 4)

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
        probe = str(self._probe_seconds)
        return statement("set_session", local=local, schemas=self._schemas, probe_seconds=probe)

    def connect(self) -> Connection:
        """With no session settings, which a pooler would hand on to others."""
        try:
            return psycopg.connect(
                self.conninfo, autocommit=True, prepare_threshold=None, row_factory=namedtuple_row
            )
        except psycopg.OperationalError as error:
            raise ServiceError(
                f"Cannot connect to {self._key}: {first_line(error)}. "
                "Check its url, username and password, and that the server is up."
            ) from None

    def session(self) -> Connection:
        connection = self.connect()
        run(connection, self.session_settings())
        return connection


class Databases:
    """The three databases of the migration."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def server(self, name: str) -> Server:
        datasource = getattr(self._settings.spring.datasource, name.replace("-", "_"))
        timeout = self._settings.pipeline.network_timeout_seconds
        return Server(f"spring.datasource.{name}", datasource, timeout)

    def dsp(self) -> Connection:
        return self.server("target").session()

    def geo(self) -> Connection:
        return self.server("geo-target").session()

    def source(self) -> "Source":
        server = self.server("source")
        return Source(server.connect, server.session_settings(local=True))


class Source:
    """The organisation's database, which is only read.

    Nothing outlives a transaction here, so it may stand behind a pooler in transaction mode.
    """

    def __init__(self, connect: Callable[[], Connection], settings: Composable) -> None:
        self._connect, self._settings = connect, settings
        self._connection = connect()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        if self._connection.closed:
            self._connection = self._connect()
        with snapshot(self._connection):
            run(self._connection, self._settings)
            yield self._connection

    def close(self) -> None:
        self._connection.close()


@contextmanager
def snapshot(connection: Connection) -> Iterator[Connection]:
    """A read-only transaction in which every statement sees the same data."""
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield connection


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def run(connection: Connection, query: Composable) -> psycopg.Cursor[Any]:
    """Executes one or more statements and stands on the result of the last."""
    cursor = connection.execute(query.as_bytes(connection))
    while cursor.nextset():
        pass
    return cursor


def alter(connection: Connection, ddl: Composable) -> None:
    """Waits for a table's readers without queueing, since later readers would wait behind it."""
    while True:
        with suppress(psycopg.errors.LockNotAvailable), connection.transaction():
            connection.execute("SET LOCAL lock_timeout = '500ms'")
            run(connection, ddl)
            return
        time.sleep(2)


def one(connection: Connection, query: Composable) -> Any:
    """The first row, or None."""
    return run(connection, query).fetchone()


def value(connection: Connection, query: Composable) -> Any:
    """The first column of the first row, or None."""
    row = one(connection, query)
    return row[0] if row else None


def values(connection: Connection, query: Composable) -> list[Any]:
    return [row[0] for row in run(connection, query)]


def stream(connection: Connection, query: Composable) -> Generator[Any, None, None]:
    """Rows through a server-side cursor, in flat memory. Needs an open transaction."""
    with connection.cursor("rows") as cursor:
        cursor.itersize = 5000
        yield from cursor.execute(query.as_bytes(connection))


def stream_ids(connection: Connection, query: Composable) -> Iterator[str]:
    """The first column, in a transaction of its own that ends with the last row."""
    with connection.transaction():
        yield from (row[0] for row in stream(connection, query))


def copy_out(connection: Connection, copy: Composable) -> Generator[list[memoryview], None, None]:
    """The output of `COPY ... TO STDOUT`, one item per row, in batches of bounded size.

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
                    batch, size, is_long = [], 0, True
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
    """A query's result as blocks for `copy_in`."""
    copy = fragment("COPY ({}\n) TO STDOUT (FORMAT binary)", query)
    with closing(copy_out(connection, copy)) as batches:
        yield from map(b"".join, batches)


def texts(connection: Connection, query: Composable) -> Generator[list[memoryview], None, None]:
    """Batches of the one column, a text that is never NULL. Binary COPY scans none for quoting."""
    copy = fragment("COPY ({}\n) TO STDOUT (FORMAT binary)", query)
    start = _COPY_HEADER_BYTES
    with closing(copy_out(connection, copy)) as batches:
        for rows in filter(None, batches):
            rows[0], start = rows[0][start:], 0
            # A row begins with its count of fields and the field's length. The trailer is shorter.
            yield [row[6:] for row in rows if len(row) >= 6]


def copy_in(connection: Connection, into: Composable, blocks: Iterable[bytes]) -> int:
    """Counts the rows."""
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


def _lock_key(name: str) -> Composable:
    return fragment("hashtext('dsp_pipeline'), hashtext({})", name)


def acquire_lock(
    connection: Connection, name: str, wait_seconds: int, on_wait: Callable[[str], None]
) -> None:
    """Takes an advisory lock, which PostgreSQL frees when the connection ends, however it ends."""
    attempt = fragment("SELECT pg_try_advisory_lock({})", _lock_key(name))
    if value(connection, attempt):
        return
    on_wait(f"Another run holds the lock on {name}; waiting up to {wait_seconds} s.")
    deadline = time.monotonic() + wait_seconds
    while not value(connection, attempt):
        if time.monotonic() >= deadline:
            raise GuardError(
                f"Another run still holds the lock on {name}. Start again when it has ended, or "
                "raise pipeline.lock-wait-seconds."
            )
        time.sleep(0.1)


def release_lock(connection: Connection, name: str) -> None:
    if not connection.closed:
        run(connection, fragment("SELECT pg_advisory_unlock({})", _lock_key(name)))


def share_lock(connection: Connection, name: str) -> None:
    """Keeps `acquire_lock` waiting for as long as this connection lives."""
    run(connection, fragment("SELECT pg_advisory_lock_shared({})", _lock_key(name)))


@contextmanager
def locked(
    connection: Connection, name: str, wait_seconds: int, on_wait: Callable[[str], None]
) -> Iterator[None]:
    acquire_lock(connection, name, wait_seconds, on_wait)
    try:
        yield
    finally:
        release_lock(connection, name)
