"""Says what a statement waits for. PostgreSQL's lock_timeout ends the wait, but names nothing."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psycopg
from psycopg.pq import TransactionStatus

from dsp_pipeline.db.postgres import OPEN_CONNECTIONS, Connection, one
from dsp_pipeline.db.sql import statement
from dsp_pipeline.errors import GuardError, ServiceError
from dsp_pipeline.runtime.progress import Progress

_POLL_SECONDS = 0.25


@contextmanager
def reporting_lock_waits(progress: Progress) -> Iterator[None]:
    stop = threading.Event()
    waits = list[str]()

    def watch() -> None:
        busy_polls = Counter[Connection]()
        while not stop.wait(_POLL_SECONDS):
            busy_polls = Counter({c: busy_polls[c] + 1 for c in _busy_connections()})
            for connection, polls in busy_polls.items():
                # After 1, 2, 4... seconds, so that a statement which is merely long costs little.
                is_due = polls >= 4 and polls.bit_count() == 1
                if is_due and (wait := _describe_wait(connection)) and wait not in waits[-1:]:
                    waits.append(wait)
                    progress.info(f"Waiting for {wait}.")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except psycopg.errors.LockNotAvailable as error:
        wait = waits[-1] if waits else "a lock that another session holds"
        raise GuardError(
            f"Gave up waiting for {wait}. Nothing is lost: run again when that transaction has "
            "ended. pipeline.lock-wait-seconds sets how long a run waits."
        ) from error
    finally:
        stop.set()


def _busy_connections() -> list[Connection]:
    connections = filter(None, (reference() for reference in OPEN_CONNECTIONS.keyrefs()))
    return [c for c in connections if c.info.transaction_status == TransactionStatus.ACTIVE]


def _describe_wait(connection: Connection) -> str | None:
    server = OPEN_CONNECTIONS[connection]
    # If the server cannot be asked, the statement's own error will tell why.
    with suppress(ServiceError, psycopg.Error), closing(server.connect()) as other:
        query = statement("db/select_lock_wait", pid=connection.info.backend_pid)
        wait = one(other, query)
        # A lock that was freed during the query has no holders.
        if wait and wait.holders:
            return f"a lock on {wait.subject} in {server.key}, held by {wait.holders}"
    return None
