"""Crashes a run at its n-th commit boundary."""

import re
import threading
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import psycopg
from psycopg import pq, sql

from dsp_pipeline.storage.bucket import Bucket
from dsp_pipeline_tests.faults import Crash


class Fuse:
    """Counts the moments before and after each lasting write, and blows at one of them."""

    WRITES = re.compile(rb"\b(INSERT INTO|UPDATE|DELETE FROM|CREATE|ALTER|DROP|FROM STDIN)\b")

    def __init__(self, moment):
        self.left, self.lock = moment, threading.Lock()

    def tick(self):
        with self.lock:
            self.left -= 1
            if self.left < 0:
                raise Crash

    @contextmanager
    def around(self, counts=True):
        if counts:
            self.tick()
        yield
        if counts:
            self.tick()

    def commits_itself(self, connection, query):
        text = query.as_bytes(connection) if isinstance(query, sql.Composable) else query
        text = text.encode() if isinstance(text, str) else text
        return connection.autocommit and is_idle(connection) and bool(self.WRITES.search(text))

    @contextmanager
    def fitted(self):
        execute, copy = psycopg.Cursor.execute, psycopg.Cursor.copy
        transaction = psycopg.Connection.transaction

        def fused_execute(cursor, query, *args, **options):
            with self.around(self.commits_itself(cursor.connection, query)):
                return execute(cursor, query, *args, **options)

        @contextmanager
        def fused_copy(cursor, query, *args, **options):
            counts = self.commits_itself(cursor.connection, query)
            with self.around(counts), copy(cursor, query, *args, **options) as stream:
                yield stream

        @contextmanager
        def fused_transaction(connection, *args, **options):
            outermost = is_idle(connection)
            with transaction(connection, *args, **options) as begun:
                yield begun
                written = "SELECT pg_current_xact_id_if_assigned() AS id"
                counts = outermost and connection.execute(written).fetchone()[0]
                if counts:
                    self.tick()
            if counts:
                self.tick()

        with ExitStack() as stack:
            for owner, name, fused in [
                (psycopg.Cursor, "execute", fused_execute),
                (psycopg.Cursor, "copy", fused_copy),
                (psycopg.Connection, "transaction", fused_transaction),
                (psycopg.Connection, "commit", self.around()(psycopg.Connection.commit)),
                (Bucket, "upload", self.around()(Bucket.upload)),
                (Bucket, "write", self.around()(Bucket.write)),
                (Bucket, "delete", self.around()(Bucket.delete)),
            ]:
                stack.enter_context(patch.object(owner, name, fused))
            yield


def is_idle(connection):
    return connection.pgconn.transaction_status == pq.TransactionStatus.IDLE
