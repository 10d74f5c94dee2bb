"""Advisory locks, and DDL that waits for a table's readers. Each wait is said, and has an end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psycopg
from psycopg.sql import Composable, Identifier

from dsp_pipeline.db.postgres import Connection, run, value, values
from dsp_pipeline.db.sql import fragment, statement
from dsp_pipeline.errors import GuardError
from dsp_pipeline.runtime.progress import Progress


@dataclass(frozen=True)
class Locks:
    """Takes locks on one connection. PostgreSQL frees them when it ends, however it ends."""

    connection: Connection
    wait_seconds: int
    progress: Progress

    def acquire(self, name: str) -> None:
        attempt = fragment("SELECT pg_try_advisory_lock({})", _key(name))
        if value(self.connection, attempt):
            return
        self.progress.info(
            f"Another run holds the lock on {name}; waiting up to {self.wait_seconds} s."
        )
        deadline = time.monotonic() + self.wait_seconds
        while not value(self.connection, attempt):
            if time.monotonic() >= deadline:
                raise GuardError(
                    f"Another run still holds the lock on {name}. Start again when it has ended, "
                    "or raise pipeline.lock-wait-seconds."
                )
            time.sleep(0.1)

    def release(self, name: str) -> None:
        if not self.connection.closed:
            run(self.connection, fragment("SELECT pg_advisory_unlock({})", _key(name)))

    def held(self, names: Sequence[str]) -> list[str]:
        """Returns the names of those locks that any session holds."""
        return values(self.connection, statement("db/select_held_locks", names=list(names)))

    def share(self, name: str) -> None:
        """Keeps `acquire` on other connections waiting for as long as this one lives."""
        run(self.connection, fragment("SELECT pg_advisory_lock_shared({})", _key(name)))

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        self.acquire(name)
        try:
            yield
        finally:
            self.release(name)

    def alter(self, table: Identifier, ddl: Composable) -> None:
        """Waits for a table's readers without queueing, as later readers would wait behind it."""
        deadline = time.monotonic() + self.wait_seconds
        said = False
        while True:
            with suppress(psycopg.errors.LockNotAvailable), self.connection.transaction():
                self.connection.execute("SET LOCAL lock_timeout = '500ms'")
                run(self.connection, ddl)
                return
            holders = statement("db/select_lock_holders", table=table.as_string())
            users = ", ".join(values(self.connection, holders)) or "another session"
            name = table.as_string().replace('"', "")
            if time.monotonic() >= deadline:
                raise GuardError(
                    f"{name} in {self.connection.info.dbname} could not be altered, as it is in "
                    f"use by {users}. Run again when that has ended, or raise "
                    "pipeline.lock-wait-seconds."
                )
            if not said:
                self.progress.info(
                    f"Waiting up to {self.wait_seconds} s to alter {name} in "
                    f"{self.connection.info.dbname}, which is in use by {users}."
                )
            said = True
            time.sleep(1)


def hold_until_commit(connection: Connection, name: str, shared: bool = False) -> None:
    take = (
        "SELECT pg_advisory_xact_lock_shared({})" if shared else "SELECT pg_advisory_xact_lock({})"
    )
    run(connection, fragment(take, _key(name)))


def _key(name: str) -> Composable:
    return fragment("hashtext('dsp_pipeline'), hashtext({})", name)
